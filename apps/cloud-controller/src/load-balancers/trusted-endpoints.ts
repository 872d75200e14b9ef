import { isPodAddressOf } from '@ebbtide/network-policy';
import { isMirrorPod } from '@ebbtide/pods';
import { isHeld, slotOf, type NodeClaim } from '@ebbtide/sdk';
import type { ObjectReference, Pod } from 'kubernetes-types/core/v1';
import type { Endpoint, EndpointSlice } from 'kubernetes-types/discovery/v1';

/**
 * Leaves out what a bidder can add to a Service: a mirror pod, or a pod for which its node reports an address
 * outside its own range. An endpoint that names no pod was written by the tenant, and stays.
 */
export function withTrustedEndpoints(
  slices: readonly EndpointSlice[],
  podOf: (reference: ObjectReference) => Pod | undefined,
  claims: readonly NodeClaim[],
): EndpointSlice[] {
  const nodeAddresses = new Map(
    claims.filter(isHeld).map(({ metadata, spec }) => [metadata.name, spec.address]),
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
