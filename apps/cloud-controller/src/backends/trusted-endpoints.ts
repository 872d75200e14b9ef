import { isPodAddressOf } from '@ebbtide/network-policy';
import { isMirrorPod } from '@ebbtide/pods';
import { isHeld, slotOf, type NodeClaim } from '@ebbtide/sdk';
import type { ObjectReference, Pod } from 'kubernetes-types/core/v1';
import type { Endpoint, EndpointSlice } from 'kubernetes-types/discovery/v1';

/**
 * Drops the endpoints that a bidder, as root on its node, could forge: a mirror pod, or a pod whose address is outside
 * its node's range. An endpoint that names no pod was written by the tenant, and stays.
 */
export function withTrustedEndpoints(
  slices: readonly EndpointSlice[],
  podOf: (reference: ObjectReference) => Pod | undefined,
  nodeClaims: readonly NodeClaim[],
): EndpointSlice[] {
  const nodeAddresses = new Map(
    nodeClaims.filter(isHeld).map(({ metadata, spec }) => [metadata.name, spec.address]),
  );
  const isTrusted = ({ targetRef, addresses: [address = ''] }: Endpoint): boolean => {
    if (targetRef?.kind !== 'Pod') return true;
    const pod = podOf(targetRef);
    const nodeAddress = nodeAddresses.get(pod?.spec?.nodeName ?? '');
    if (!pod || !nodeAddress || isMirrorPod(pod) || (targetRef.uid && targetRef.uid !== pod.metadata?.uid))
      return false;
    return pod.spec?.hostNetwork
      ? address === nodeAddress
      : isPodAddressOf({ slot: slotOf(nodeAddress) ?? 0 }, address);
  };
  return slices.map((slice) => ({ ...slice, endpoints: (slice.endpoints ?? []).filter(isTrusted) }));
}
