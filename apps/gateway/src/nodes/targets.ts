import { isIP } from 'node:net';
import { mayCall } from '@ebbtide/guarded-http';
import { isHeld, NETWORK, slotOf, type NodeClaim } from '@ebbtide/sdk';

const DNS_NAME = /^(?=.{1,253}$)([a-z0-9_][-a-z0-9_]*\.)+[a-z][-a-z0-9]*\.?$/i;

/**
 * The claim whose node has this name or address, or holds the pod with this address. We gave each claim its
 * addresses: a Node's own status is the tenant's to write, and is never looked at.
 */
export function claimAt(claims: readonly NodeClaim[], host: string): NodeClaim | undefined {
  const slot = slotOf(host);
  return claims.find(
    (claim) => isHeld(claim) && (slot ? slotOf(claim.spec.address) === slot : claim.metadata.name === host),
  );
}

/** Whether any node may dial it for the API server, as a pod could: a webhook's URL, or a Service's address. */
export function isReachedFromAnyNode(host: string): boolean {
  return isIP(host) ? mayCall(host, [NETWORK.serviceRange]) : DNS_NAME.test(host);
}
