import { ClusterRoleBindings, ifAbsent, ServiceAccounts, type KubeClient } from '@ebbtide/controller-kit';
import { allOf } from '@ebbtide/host';
import { GROUP, type Grant, type Kind, type KubeObject } from '@ebbtide/sdk';
import { binding } from './add-ons';
import { MANAGER } from './manifest';

/** It can't be deleted. */
const NAMESPACE = 'kube-system';
const ACCOUNT_PREFIX = 'ebbtide-grant-';
const BINDING_PREFIX = 'ebbtide:grant:';
/** Tells a grant's objects from those of a revoked one of the same name. */
const GRANT_ID = `${GROUP}/grant-id`;
const CLUSTER_ROLE_OF = { view: 'view', edit: 'edit', admin: 'cluster-admin' } as const;

export function serviceAccountOf(grant: Grant): { namespace: string; name: string } {
  return { namespace: NAMESPACE, name: ACCOUNT_PREFIX + grant.name };
}

/** The name of the grant whose ServiceAccount this Kubernetes user is, if it is one's. */
export function grantNameOfUser(user: string): string | undefined {
  const prefix = `system:serviceaccount:${NAMESPACE}:${ACCOUNT_PREFIX}`;
  return user.startsWith(prefix) ? user.slice(prefix.length) : undefined;
}

/** It never takes over what a revoked grant of that name left: that one's holder could have tokens for it. */
export async function applyGrant(api: KubeClient, grant: Grant): Promise<void> {
  const account = serviceAccountOf(grant);
  const annotations = { [GRANT_ID]: grant.id };
  const present = await api.get(ServiceAccounts, account);
  if (present && present.metadata?.annotations?.[GRANT_ID] !== grant.id)
    await erase(api, ServiceAccounts, present);
  await api.apply(ServiceAccounts, { metadata: { ...account, annotations } }, MANAGER);
  const bound = binding(BINDING_PREFIX + grant.name, CLUSTER_ROLE_OF[grant.role], {
    kind: 'ServiceAccount',
    ...account,
  });
  await api.apply(ClusterRoleBindings, { ...bound, metadata: { ...bound.metadata, annotations } }, MANAGER);
}

/** Deletes the ServiceAccount and the binding of every grant but these. Resolves to how many accounts that was. */
export async function eraseRevoked(api: KubeClient, standing: Grant[]): Promise<number> {
  const sweep = async (kind: Kind<KubeObject>, prefix: string, namespace?: string): Promise<number> => {
    const revoked = (await api.list(kind, { namespace })).items.filter(
      ({ metadata: { name = '', annotations } = {} }) =>
        name.startsWith(prefix) &&
        !standing.some((grant) => name === prefix + grant.name && annotations?.[GRANT_ID] === grant.id),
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
