import { CONTROLLER_MANAGER, SCHEDULER } from '@ebbtide/sdk';
import { STORAGE_WEBHOOK_ADDRESS, webhookKubeconfig } from '@ebbtide/tenant-objects';
import { allowsGrowth, type Restriction } from './restriction';

export const AUTHORIZATION_FILE = 'authorization.json';
export const POLICY_FILE = 'controllers.jsonl';
const WEBHOOK_FILE = 'storage-cap.kubeconfig';
// The following constants and helpers build CEL expressions over a SubjectAccessReview's spec.
const ATTRIBUTES = 'request.resourceAttributes';
const among = (field: string, ...values: string[]): string =>
  `${ATTRIBUTES}.${field} in ${JSON.stringify(values)}`;
const all = (...terms: string[]): string => `(${terms.join(' && ')})`;
const any = (...terms: string[]): string => `(${terms.join(' || ')})`;
/** Also matches the version, since a tenant could define a stored resource of the same name under another version. */
const builtIn = (group: string, ...resources: string[]): string =>
  all(among('group', group), among('version', 'v1', '*', ''), among('resource', ...resources));

const WRITES = among('verb', 'create', 'update', 'patch');
/**
 * Every exempt identity has a `system:` name, and impersonating `system:masters` would bypass all authorizers. From
 * 1.36, the verbs with a colon allow impersonation too, and those for nodes are checked without the prefix `system:`.
 */
const IMPERSONATES_SYSTEM = any(
  all(among('verb', 'impersonate', 'impersonate:user-info'), `${ATTRIBUTES}.name.startsWith("system:")`),
  among('verb', 'impersonate:arbitrary-node', 'impersonate:associated-node'),
);
const BY_NODE = '"system:nodes" in request.groups && request.user.startsWith("system:node:")';

/** The controllers may remove finalizers, update statuses and bind pods, but not create objects. */
const BY_CONTROLLER = all(
  `request.user in ${JSON.stringify([CONTROLLER_MANAGER, SCHEDULER])}`,
  any(among('verb', 'update', 'patch'), among('subresource', 'binding')),
);
/** Resources into which a controller can copy one object's content any number of times. */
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
  // NodeRestriction limits a node to its own Node, CSINode and Lease.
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
  // An authorizer can't tell scaling up from down. Scaling up is harmless, since creating the pods is refused.
  among('subresource', 'scale'),
];

function refusedUnder(restriction: Restriction): string {
  const writesBut = (...exempt: string[]): string => all(WRITES, `!${any(...STORES_NOTHING, ...exempt)}`);
  // Deletes are refused too: deleting an object that has a finalizer rewrites it, and can be repeated without limit.
  if (restriction === 'Frozen')
    return any(IMPERSONATES_SYSTEM, writesBut(), among('verb', 'delete', 'deletecollection'));
  return any(
    IMPERSONATES_SYSTEM,
    writesBut(...KEEPS_RUNNING, ...(allowsGrowth(restriction) ? MAY_GROW : [])),
  );
}

/**
 * The API server's authorization file, which it reloads on a change. A restriction adds a webhook. Only requests that
 * the restriction may refuse go to the webhook, so all others work even if this service is down.
 */
export function authorizationConfig(folder: string, restriction: Restriction | undefined): string {
  const webhook = restriction && {
    timeout: '5s',
    // Effectively no caching, since a refusal must end with its restriction. 0 would mean the default TTL.
    authorizedTTL: '1ms',
    unauthorizedTTL: '1ms',
    failurePolicy: 'Deny',
    subjectAccessReviewVersion: 'v1',
    matchConditionSubjectAccessReviewVersion: 'v1',
    connectionInfo: { type: 'KubeConfigFile', kubeConfigFile: `${folder}/${WEBHOOK_FILE}` },
    matchConditions: [{ expression: all(`has(${ATTRIBUTES})`, refusedUnder(restriction)) }],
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
  anonymousPath?: string,
): Record<string, string> {
  // ABAC keeps RBAC from locking out the controllers or the probe. Unlike `system:masters`, it applies after the
  // webhook.
  const everything = { apiGroup: '*', namespace: '*', resource: '*', nonResourcePath: '*' };
  const policies = [
    ...[CONTROLLER_MANAGER, SCHEDULER].map((user) => ({ user, ...everything })),
    ...(anonymousPath ? [{ user: 'system:anonymous', nonResourcePath: anonymousPath, readonly: true }] : []),
  ].map((spec) => ({ apiVersion: 'abac.authorization.kubernetes.io/v1beta1', kind: 'Policy', spec }));
  return {
    [AUTHORIZATION_FILE]: authorizationConfig(folder, restriction),
    [POLICY_FILE]: policies.map((policy) => JSON.stringify(policy)).join('\n'),
    [WEBHOOK_FILE]: webhookKubeconfig(STORAGE_WEBHOOK_ADDRESS),
  };
}
