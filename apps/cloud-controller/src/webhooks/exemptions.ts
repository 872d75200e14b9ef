import { CONTROLLER_MANAGER, GROUP, SCHEDULER, SERVICES_USER } from '@ebbtide/sdk';
import type { MatchCondition, ValidatingWebhook } from 'kubernetes-types/admissionregistration/v1';

// A webhook that fails closed rejects all matching requests while it has no pod, as in a cluster with no nodes. We add
// a CEL match condition to it, which exempts the requests that are needed to start a node and the webhook's pod.

export const EXEMPTION = `${GROUP}/can-start`;

export type Webhook = Pick<ValidatingWebhook, 'clientConfig' | 'failurePolicy' | 'matchConditions' | 'rules'>;

/** The pods behind a webhook's Service. */
export interface WebhookPods {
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
  // Ebbtide writes objects of these groups when it sets up a cluster.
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
const subresource = (name: string): string =>
  all('has(request.subResource)', among('request.subResource', name));

const NO_SUBRESOURCE = '(!has(request.subResource) || request.subResource == "")';
const CREATES_POD = all(on('pods'), 'request.operation == "CREATE"', NO_SUBRESOURCE);

const DELETES_POD = all(on('pods'), 'request.operation == "DELETE"');
const inGroup = (group: string): string =>
  all('has(request.userInfo.groups)', `${group} in request.userInfo.groups`);
const BY_NODE = inGroup('"system:nodes"');

/** Always exempt: the writes that report the state of nodes and pods. They are how we learn that the webhook is down. */
const ALWAYS = [
  all(BY_NODE, any(on('leases', 'events'), subresource('status'), DELETES_POD)),
  all(by(SERVICES_USER), any(on('nodes', 'events'), subresource('status'))),
  all(
    by(CONTROLLER_MANAGER),
    any(on('nodes', 'events', 'endpoints', 'endpointslices'), subresource('status'), DELETES_POD),
  ),
];

function hasLabels(metadata: string, selector: Record<string, string>): string {
  const pairs = Object.entries(selector).map(([key, value]) => {
    const [labels, name] = [`${metadata}.labels`, JSON.stringify(key)];
    return `${name} in ${labels} && ${labels}[${name}] == ${JSON.stringify(value)}`;
  });
  return all(`has(${metadata})`, `has(${metadata}.labels)`, ...pairs);
}

/** Exempt while the webhook is down. This covers every blocking webhook's pods, since two can reject each other's. */
function whileDown(backends: WebhookPods[]): string[] {
  const ofWorkload = all(
    on('deployments', 'statefulsets', 'daemonsets'),
    'request.resource.group == "apps"',
    NO_SUBRESOURCE,
    among('request.operation', 'CREATE', 'UPDATE'),
  );
  const inBackendNamespace = inNamespace(...new Set(backends.map(({ namespace }) => namespace)));
  return [
    by(SERVICES_USER),
    all(BY_NODE, `!${CREATES_POD}`),
    all(inBackendNamespace, by(CONTROLLER_MANAGER, SCHEDULER), `!${CREATES_POD}`),
    // Before a webhook's pod is ready, it may need to take a Lease or store its certificate.
    all(
      inBackendNamespace,
      inGroup('("system:serviceaccounts:" + request.namespace)'),
      on('leases', 'secrets', 'configmaps'),
    ),
    ...backends.map(({ namespace, selector }) =>
      all(
        inNamespace(namespace),
        any(
          all(CREATES_POD, hasLabels('object.metadata', selector)),
          all(ofWorkload, hasLabels('object.spec.template.metadata', selector)),
        ),
      ),
    ),
  ];
}

/** A webhook that fails open, or matches only custom resources, can't keep a node or a pod from starting. */
export function canBlock({ failurePolicy, rules = [] }: Webhook): boolean {
  return (
    failurePolicy !== 'Ignore' &&
    rules.some(({ apiGroups = [] }) => apiGroups.some((group) => GROUPS.includes(group)))
  );
}

/** A webhook's own match conditions, followed by our exemption if it needs one. */
export function conditionsFor(webhook: Webhook, isDown: boolean, backends: WebhookPods[]): MatchCondition[] {
  const own = (webhook.matchConditions ?? []).filter(({ name }) => name !== EXEMPTION);
  if (!canBlock(webhook) || own.length >= MAX_CONDITIONS) return own;
  return [
    ...own,
    { name: EXEMPTION, expression: `!${any(...ALWAYS, ...(isDown ? whileDown(backends) : []))}` },
  ];
}
