import { allOf, pollUntil } from '@ebbtide/concurrency';
import { ClusterRoleBindings, ifAbsent, ServiceAccounts, type KubeClient } from '@ebbtide/controller-kit';
import type { Grant, Kind, KubeObject } from '@ebbtide/sdk';
import { FIELD_MANAGER } from './manifest';
import { binding } from './rbac';

/** A tenant can't delete this namespace. */
const NAMESPACE = 'kube-system';
const ACCOUNT_PREFIX = 'ebbtide-grant-';
const BINDING_PREFIX = 'ebbtide:grant:';
const CLUSTER_ROLE_OF = { view: 'view', edit: 'edit', admin: 'cluster-admin' } as const;
/** Shorter than kubectl's discovery timeout of 32 seconds. */
const RIGHTS_HOLD_MS = 25_000;

/** The name includes the id, so that reusing a revoked grant's name does not make its tokens valid again. */
function suffixOf({ name, id }: Grant): string {
  return `${name}-${id}`;
}

export function serviceAccountOf(grant: Grant): { namespace: string; name: string } {
  return { namespace: NAMESPACE, name: ACCOUNT_PREFIX + suffixOf(grant) };
}

/** Returns the grant's id if this Kubernetes user is a grant's ServiceAccount. */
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
    api.apply(ServiceAccounts, { metadata: account }, FIELD_MANAGER),
    api.apply(ClusterRoleBindings, bound, FIELD_MANAGER),
  ]);
}

/**
 * The aggregated roles `view` and `edit` are empty until the controller manager fills them, which in a new cluster
 * happens after Ready. `edit` gets the right to list pods last, from `view`. A tenant may have changed the roles, so
 * this gives up without an error.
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

/** Deletes the ServiceAccounts and bindings of all grants but these. Resolves to the number of ServiceAccounts deleted. */
export async function deleteRevokedGrants(api: KubeClient, standing: Grant[]): Promise<number> {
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

/** Also removes finalizers, which the grant's user may have added to keep their access. */
async function erase(api: KubeClient, kind: Kind<KubeObject>, { metadata = {} }: KubeObject): Promise<void> {
  await api.delete(kind, metadata);
  if (metadata.finalizers?.length)
    await api.patch(kind, metadata, { metadata: { uid: metadata.uid, finalizers: null } }).catch(ifAbsent);
}
