import { keyOf } from '@ebbtide/controller-kit';
import type { ClusterRequest, Hosting, Tenant } from '@ebbtide/hosting';
import { rentalUid, type NodeClaim } from '@ebbtide/sdk';

/** The key is the name of the NodeClaim's contract, which stays the same if a new NodeClaim adopts the node. */
export function requestForClaim(claim: NodeClaim): ClusterRequest {
  return { key: rentalUid(claim), cluster: claim.spec.cluster };
}

/** Requests a reconcile of the NodeClaim behind the Node with this name, if there is one. */
export function requestForNode(hosting: Hosting, { cluster }: Tenant, name?: string): ClusterRequest | false {
  const claim = hosting.nodeClaims.get(keyOf({ namespace: cluster.namespace, name }));
  return claim?.spec.cluster.id === cluster.id && requestForClaim(claim);
}
