import { Invalid } from './errors';

export const SUBJECT_TEMPLATE = 'actx:{actx}:plc:{did-plc-key}:role:{role}';

export function workloadAudience(requester: string): string {
  return `api://ATProto?actx=${requester}`;
}

/** What `{actx}` stands for if a bid's configuration has no `actx`. */
export function defaultActx(bidder: string): string {
  return lastSegment(bidder);
}

/**
 * Only the role tells two guests of one requester apart, so a template must have it. `actx` is the field of that name in
 * the bid's configuration.
 */
export function workloadSubject(
  template: string,
  parts: { bidder: string; requester: string; role: string; actx?: unknown },
): string {
  if (!template.includes('{role}')) throw new Invalid("The bid's token subject has no {role}");
  const actx = parts.actx ?? '';
  if (typeof actx !== 'string' || actx.length > 256)
    throw new Invalid("The bid's actx must be text of at most 256 characters");
  const values: Record<string, string> = {
    actx: actx || defaultActx(parts.bidder),
    'did-plc-key': lastSegment(parts.requester),
    role: parts.role,
  };
  return template.replace(/\{(actx|did-plc-key|role)\}/g, (_, name: string) => values[name] ?? '');
}

function lastSegment(did: string): string {
  return did.slice(did.lastIndexOf(':') + 1);
}
