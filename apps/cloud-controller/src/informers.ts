import { afterSync, watch, type Requests, type Source } from '@ebbtide/controller-kit';
import { requestFor, type ClusterRequest, type Tenant } from '@ebbtide/hosting';
import type { Kind, KubeObject } from '@ebbtide/sdk';

/** Requests a reconcile of the whole cluster whenever an object of these kinds changes, or a kind is listed again. */
export function watchKinds(
  tenant: Tenant,
  kinds: Kind<KubeObject>[],
  toRequests = (): Requests<ClusterRequest> => requestFor(tenant.cluster),
): Source<ClusterRequest>[] {
  return kinds.flatMap((kind) => [
    watch(tenant.watch(kind), toRequests),
    afterSync(tenant.watch(kind), toRequests),
  ]);
}

export function areSynced(tenant: Tenant, kinds: Kind<KubeObject>[]): boolean {
  return kinds.every((kind) => tenant.watch(kind).current);
}
