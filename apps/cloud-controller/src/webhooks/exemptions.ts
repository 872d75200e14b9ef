import { CONTROLLER_MANAGER, GROUP, SCHEDULER, SERVICES_USER } from '@ebbtide/sdk';
import type { MatchCondition, ValidatingWebhook } from 'kubernetes-types/admissionregistration/v1';

// A webhook that fails closed refuses all that it matches while it has no pod, and in a cluster with no nodes it
// has none. A match condition, in CEL, keeps from it the requests that it takes to get one.

export const EXEMPTION = `${GROUP}/can-start`;

export type Webhook = Pick<ValidatingWebhook, 'clientConfig' | 'failurePolicy' | 'matchConditions' | 'rules'>;

/** The pods behind a webhook's Service. */
export interface Backing {
  namespace: string;
  selector: Record<string, string>;
}

const MAX_CONDITIONS = 64;
const GROUPS = [
  '*',
  '',
  'apps',
  'coordination.k8s.io',
  'discovery.k8s.io',
  'events.k8s.io',
  'storage.k8s.io',
  // The bootstrap writes these.
  'rbac.authorization.k8s.io',
  'apiregistration.k8s.io',
];

const all = (...terms: string[]): string => `(${terms.join(' && ')})`;
const any = (...terms: string[]): string => `(${terms.join(' || ') || 'false'})`;
const among = (value: string, ...choices: string[]): string => `${value} in ${JSON.stringify(choices)}`;
const by = (...users: string[]): string => among('request.userInfo.username', ...users);
const on = (...resources: string[]): string => among('request.resource.resource', ...resources);
const inNamespace = (...names: string[]): string =>
  all('has(request.namespace)', among('request.namespace', ...names));
const part = (name: string): string => all('has(request.subResource)', among('request.subResource', name));

const IS_WHOLE = '(!has(request.subResource) || request.subResource == "")';
const MAKES_POD = all(on('pods'), 'request.operation == "CREATE"', IS_WHOLE);

const ENDS_POD = all(on('pods'), 'request.operation == "DELETE"');
const inGroup = (group: string): string =>
  all('has(request.userInfo.groups)', `${group} in request.userInfo.groups`);
const BY_NODE = inGroup('"system:nodes"');

/** What tells that a node or a pod is there or gone. Without it, nobody could know that the webhook is down. */
const ALWAYS = [
  all(BY_NODE, any(on('leases', 'events'), part('status'), ENDS_POD)),
  all(by(SERVICES_USER), any(on('nodes', 'events'), part('status'))),
  all(
    by(CONTROLLER_MANAGER),
    any(on('nodes', 'events', 'endpoints', 'endpointslices'), part('status'), ENDS_POD),
  ),
];

function carries(metadata: string, selector: Record<string, string>): string {
  const pairs = Object.entries(selector).map(([key, value]) => {
    const [labels, name] = [`${metadata}.labels`, JSON.stringify(key)];
    return `${name} in ${labels} && ${labels}[${name}] == ${JSON.stringify(value)}`;
  });
  return all(`has(${metadata})`, `has(${metadata}.labels)`, ...pairs);
}

/** The pods of every such webhook, since two can each refuse the other's. */
function whileDown(backings: Backing[]): string[] {
  const ofWorkload = all(
    on('deployments', 'statefulsets', 'daemonsets'),
    'request.resource.group == "apps"',
    IS_WHOLE,
    among('request.operation', 'CREATE', 'UPDATE'),
  );
  const inTheirs = inNamespace(...new Set(backings.map(({ namespace }) => namespace)));
  return [
    by(SERVICES_USER),
    all(BY_NODE, `!${MAKES_POD}`),
    all(inTheirs, by(CONTROLLER_MANAGER, SCHEDULER), `!${MAKES_POD}`),
    // Before it is ready, it may take a Lease or store its certificate.
    all(
      inTheirs,
      inGroup('("system:serviceaccounts:" + request.namespace)'),
      on('leases', 'secrets', 'configmaps'),
    ),
    ...backings.map(({ namespace, selector }) =>
      all(
        inNamespace(namespace),
        any(
          all(MAKES_POD, carries('object.metadata', selector)),
          all(ofWorkload, carries('object.spec.template.metadata', selector)),
        ),
      ),
    ),
  ];
}

/** One that fails open, or looks only at custom resources, is in nobody's way. */
export function canBlock({ failurePolicy, rules = [] }: Webhook): boolean {
  return (
    failurePolicy !== 'Ignore' &&
    rules.some(({ apiGroups = [] }) => apiGroups.some((group) => GROUPS.includes(group)))
  );
}

/** A webhook's own conditions, and ours if it needs it. */
export function conditionsFor(webhook: Webhook, isDown: boolean, backings: Backing[]): MatchCondition[] {
  const own = (webhook.matchConditions ?? []).filter(({ name }) => name !== EXEMPTION);
  if (!canBlock(webhook) || own.length >= MAX_CONDITIONS) return own;
  return [
    ...own,
    { name: EXEMPTION, expression: `!${any(...ALWAYS, ...(isDown ? whileDown(backings) : []))}` },
  ];
}
