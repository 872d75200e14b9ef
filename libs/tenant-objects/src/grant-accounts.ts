import { allOf, pollUntil } from '@ebbtide/concurrency';
import { ClusterRoleBindings, ifAbsent, ServiceAccounts, type KubeClient } from '@ebbtide/controller-kit';
import type { Grant, Kind, KubeObject } from '@ebbtide/sdk';
import { MANAGER } from './manifest';
import { binding } from './rbac';

/** It can't be deleted. */
const NAMESPACE = 'kube-system';
const ACCOUNT_PREFIX = 'ebbtide-grant-';
const BINDING_PREFIX = 'ebbtide:grant:';
const CLUSTER_ROLE_OF = { view: 'view', edit: 'edit', admin: 'cluster-admin' } as const;
/** kubectl gives discovery 32 seconds. */
const RIGHTS_HOLD_MS = 25_000;

/** With the id, a new grant under an old name revives no token that was made for the old one. */
function suffixOf({ name, id }: Grant): string {
  return `${name}-${id}`;
}

export function serviceAccountOf(grant: Grant): { namespace: string; name: string } {
  return { namespace: NAMESPACE, name: ACCOUNT_PREFIX + suffixOf(grant) };
}

/** The id of the grant whose ServiceAccount this Kubernetes user is, if it is one's. */
export function grantIdOfUser(user: string): string | undefined {
  return user.startsWith(`system:serviceaccount:${NAMESPACE}:${ACCOUNT_PREFIX}`)
    ? user.slice(user.lastIndexOf('-') + 1)
    : undefined;
}

export async function applyGrant(api: KubeClient, grant: Grant): Promise<void> {
  const account = serviceAccountOf(grant);
  const subject = { kind: 'ServiceAccount', ...account };
  const bound = binding(BINDING_PREFIX + suffixOf(grant), CLUSTER_ROLE_OF[grant.role], subject);
  await allOf([
    api.apply(ServiceAccounts, { metadata: account }, MANAGER),
    api.apply(ClusterRoleBindings, bound, MANAGER),
  ]);
}

/**
 * `view` and `edit` are empty until the controller manager fills them, which in a new cluster is after Ready.
 * `edit` gets the right to list pods last, from `view`. A tenant may have changed the roles, so this never fails.
 */
export async function untilRoleIsFilled(api: KubeClient, grant: Grant): Promise<void> {
  if (grant.role === 'admin') return;
  const { namespace, name } = serviceAccountOf(grant);
  const spec = {
    user: `system:serviceaccount:${namespace}:${name}`,
    resourceAttributes: { verb: 'list', resource: 'pods' },
  };
  const isAllowed = async (): Promise<boolean> => {
    const path = '/apis/authorization.k8s.io/v1/subjectaccessreviews';
    return (await api.call<{ status: { allowed: boolean } }>('POST', path, { body: { spec } })).status
      .allowed;
  };
  await pollUntil(isAllowed, { timeoutMs: RIGHTS_HOLD_MS, intervalMs: 200 }).catch(() => undefined);
}

/** Deletes the ServiceAccount and the binding of every grant but these. Resolves to how many accounts that was. */
export async function eraseRevoked(api: KubeClient, standing: Grant[]): Promise<number> {
  const sweep = async (kind: Kind<KubeObject>, prefix: string, namespace?: string): Promise<number> => {
    const revoked = (await api.list(kind, { namespace })).items.filter(
      ({ metadata: { name = '' } = {} }) =>
        name.startsWith(prefix) && !standing.some((grant) => name === prefix + suffixOf(grant)),
    );
    await allOf(revoked.map((object) => erase(api, kind, object)));
    return revoked.length;
  };
  const [accounts] = await allOf([
    sweep(ServiceAccounts, ACCOUNT_PREFIX, NAMESPACE),
    sweep(ClusterRoleBindings, BINDING_PREFIX),
  ]);
  return accounts;
}

/** Its holder may have given it a finalizer. */
async function erase(api: KubeClient, kind: Kind<KubeObject>, { metadata = {} }: KubeObject): Promise<void> {
  await api.delete(kind, metadata);
  if (metadata.finalizers?.length)
    await api.patch(kind, metadata, { metadata: { uid: metadata.uid, finalizers: null } }).catch(ifAbsent);
}
