import { Invalid } from './errors';

export const SUBJECT_TEMPLATE = 'actx:{actx}:plc:{did-plc-key}:role:{role}';

export function workloadAudience(requester: string): string {
  return `api://ATProto?actx=${requester}`;
}

/** Only the role tells two guests of one requester apart, so a template must have it. */
export function workloadSubject(
  template: string,
  parts: { bidder: string; requester: string; role: string },
): string {
  if (!template.includes('{role}')) throw new Invalid("The bid's token subject has no {role}");
  const last = (did: string): string => did.slice(did.lastIndexOf(':') + 1);
  const values: Record<string, string> = {
    actx: last(parts.bidder),
    'did-plc-key': last(parts.requester),
    role: parts.role,
  };
  return template.replace(/\{(actx|did-plc-key|role)\}/g, (_, name: string) => values[name] ?? '');
}
