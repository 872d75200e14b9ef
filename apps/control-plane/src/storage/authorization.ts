import { CONTROLLER_MANAGER, SCHEDULER } from '@ebbtide/sdk';
import { STORAGE_WEBHOOK_ADDRESS, webhookKubeconfig } from '@ebbtide/tenant-objects';
import { sparesGrowth, type Restriction } from './restriction';

export const AUTHORIZATION_FILE = 'authorization.json';
export const POLICY_FILE = 'controllers.jsonl';
const WEBHOOK_FILE = 'storage-cap.kubeconfig';
// The rest is CEL, over a SubjectAccessReview's spec.
const ASKED = 'request.resourceAttributes';
const among = (field: string, ...values: string[]): string =>
  `${ASKED}.${field} in ${JSON.stringify(values)}`;
const all = (...terms: string[]): string => `(${terms.join(' && ')})`;
const any = (...terms: string[]): string => `(${terms.join(' || ')})`;
/** A tenant could define a stored kind of the same name, under another version. */
const builtIn = (group: string, ...resources: string[]): string =>
  all(among('group', group), among('version', 'v1', '*', ''), among('resource', ...resources));

const WRITES = among('verb', 'create', 'update', 'patch');
/** Every identity that is spared has such a name. `system:masters` would pass all authorizers by. */
const POSES_AS_SYSTEM = all(among('verb', 'impersonate'), `${ASKED}.name.startsWith("system:")`);
const BY_NODE = '"system:nodes" in request.groups && request.user.startsWith("system:node:")';

/** They take finalizers off and keep statuses true, but make nothing new. */
const BY_CONTROLLER = all(
  `request.user in ${JSON.stringify([CONTROLLER_MANAGER, SCHEDULER])}`,
  any(among('verb', 'update', 'patch'), among('subresource', 'binding')),
);
/** A controller copies one object's content into any number of these. */
const COPIED_INTO = among('resource', 'clusterroles', 'endpoints', 'endpointslices');

const STORES_NOTHING = [
  all(among('group', ''), among('subresource', 'exec', 'attach', 'portforward', 'proxy', 'token')),
  builtIn('authentication.k8s.io', 'tokenreviews', 'selfsubjectreviews'),
  builtIn(
    'authorization.k8s.io',
    'subjectaccessreviews',
    'localsubjectaccessreviews',
    'selfsubjectaccessreviews',
    'selfsubjectrulesreviews',
  ),
];
const KEEPS_RUNNING = [
  all(builtIn('', 'pods'), among('subresource', 'eviction')),
  // NodeRestriction holds a node to its own one of each.
  all(
    BY_NODE,
    any(
      builtIn('', 'nodes'),
      builtIn('storage.k8s.io', 'csinodes'),
      all(builtIn('coordination.k8s.io', 'leases'), among('namespace', 'kube-node-lease')),
    ),
  ),
  all(BY_CONTROLLER, `!(${COPIED_INTO})`),
];
const MAY_GROW = [
  BY_CONTROLLER,
  all(BY_NODE, builtIn('', 'pods'), among('subresource', 'status')),
  // An authorizer can't tell up from down, but no pod is made for a higher number.
  among('subresource', 'scale'),
];

function refusedUnder(restriction: Restriction): string {
  const writesBut = (...spared: string[]): string => all(WRITES, `!${any(...STORES_NOTHING, ...spared)}`);
  // Deleting an object that has a finalizer rewrites it, as often as one likes.
  if (restriction === 'Frozen')
    return any(POSES_AS_SYSTEM, writesBut(), among('verb', 'delete', 'deletecollection'));
  return any(POSES_AS_SYSTEM, writesBut(...KEEPS_RUNNING, ...(sparesGrowth(restriction) ? MAY_GROW : [])));
}

/**
 * The API server reads this file again when it changes. With no restriction it has no webhook. With one, only
 * what is to be refused goes to the webhook, so the rest does not depend on the gateway.
 */
export function authorizationConfig(folder: string, restriction: Restriction | undefined): string {
  const webhook = restriction && {
    timeout: '5s',
    // A cached answer would outlast its cause, and 0 means the default.
    authorizedTTL: '1ms',
    unauthorizedTTL: '1ms',
    failurePolicy: 'Deny',
    subjectAccessReviewVersion: 'v1',
    matchConditionSubjectAccessReviewVersion: 'v1',
    connectionInfo: { type: 'KubeConfigFile', kubeConfigFile: `${folder}/${WEBHOOK_FILE}` },
    matchConditions: [{ expression: all(`has(${ASKED})`, refusedUnder(restriction)) }],
  };
  return JSON.stringify({
    apiVersion: 'apiserver.config.k8s.io/v1beta1',
    kind: 'AuthorizationConfiguration',
    authorizers: [
      ...(webhook ? [{ type: 'Webhook', name: 'storage-cap', webhook }] : []),
      ...['ABAC', 'Node', 'RBAC'].map((type) => ({ type, name: type.toLowerCase() })),
    ],
  });
}

export function authorizationFiles(
  folder: string,
  restriction: Restriction | undefined,
  openPath?: string,
): Record<string, string> {
  // RBAC can't lock the controllers or the probe out, and unlike `system:masters` they come after the webhook.
  const everything = { apiGroup: '*', namespace: '*', resource: '*', nonResourcePath: '*' };
  const policies = [
    ...[CONTROLLER_MANAGER, SCHEDULER].map((user) => ({ user, ...everything })),
    ...(openPath ? [{ user: 'system:anonymous', nonResourcePath: openPath, readonly: true }] : []),
  ].map((spec) => ({ apiVersion: 'abac.authorization.kubernetes.io/v1beta1', kind: 'Policy', spec }));
  return {
    [AUTHORIZATION_FILE]: authorizationConfig(folder, restriction),
    [POLICY_FILE]: policies.map((policy) => JSON.stringify(policy)).join('\n'),
    [WEBHOOK_FILE]: webhookKubeconfig(STORAGE_WEBHOOK_ADDRESS),
  };
}
