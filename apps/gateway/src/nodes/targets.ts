import { isIP } from 'node:net';
import { mayCall } from '@ebbtide/guarded-http';
import { addressesOf, isHeld, placeOf, slotOf, type ClusterNetwork, type NodeClaim } from '@ebbtide/sdk';

const DNS_NAME = /^(?=.{1,253}$)([a-z0-9_][-a-z0-9_]*\.)+[a-z][-a-z0-9]*\.?$/i;

/**
 * Finds the NodeClaim whose node has this name or address, or whose pod range has this address. It uses the addresses
 * that we assigned to the NodeClaim, and never the Node's status, which the tenant can write.
 */
export function nodeClaimAt(claims: readonly NodeClaim[], host: string): NodeClaim | undefined {
  const slot = slotOf(host, claims[0]?.spec.network);
  return claims.find(
    (claim) => isHeld(claim) && (slot ? placeOf(claim.spec).slot === slot : claim.metadata.name === host),
  );
}

/**
 * Whether the API server may reach this host through any node, as a pod could: a webhook's URL, or a Service's
 * address.
 */
export function isReachedFromAnyNode(host: string, network: ClusterNetwork | undefined): boolean {
  return isIP(host) ? mayCall(host, [addressesOf(network).serviceRange]) : DNS_NAME.test(host);
}
