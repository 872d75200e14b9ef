import { isIP } from 'node:net';
import { mayCall } from '@ebbtide/guarded-http';
import { isHeld, NETWORK, slotOf, type NodeClaim } from '@ebbtide/sdk';

const DNS_NAME = /^(?=.{1,253}$)([a-z0-9_][-a-z0-9_]*\.)+[a-z][-a-z0-9]*\.?$/i;

/**
 * Finds the NodeClaim whose node has this name or address, or whose pod range has this address. It uses the addresses
 * that we assigned to the NodeClaim, and never the Node's status, which the tenant can write.
 */
export function nodeClaimAt(claims: readonly NodeClaim[], host: string): NodeClaim | undefined {
  const slot = slotOf(host);
  return claims.find(
    (claim) => isHeld(claim) && (slot ? slotOf(claim.spec.address) === slot : claim.metadata.name === host),
  );
}

/**
 * Whether the API server may reach this host through any node, as a pod could: a webhook's URL, or a Service's
 * address.
 */
export function isReachedFromAnyNode(host: string): boolean {
  return isIP(host) ? mayCall(host, [NETWORK.serviceRange]) : DNS_NAME.test(host);
}
