import { isPodAddressOf } from '@ebbtide/network-policy';
import { isMirrorPod } from '@ebbtide/pods';
import { isHeld, placeOf, slotOf, type NodeClaim } from '@ebbtide/sdk';
import type { ObjectReference, Pod } from 'kubernetes-types/core/v1';
import type { Endpoint, EndpointSlice } from 'kubernetes-types/discovery/v1';

/**
 * Drops the endpoints that a bidder, as root on its node, could forge: a mirror pod, or a pod whose address is outside
 * its node's range. An endpoint that names no pod was written by the tenant, and stays if its address
 * is one that a node or a pod can have.
 */
export function withTrustedEndpoints(
  slices: readonly EndpointSlice[],
  podOf: (reference: ObjectReference) => Pod | undefined,
  nodeClaims: readonly NodeClaim[],
): EndpointSlice[] {
  const nodes = new Map(nodeClaims.filter(isHeld).map(({ metadata, spec }) => [metadata.name, spec]));
  const anyNode = nodeClaims[0]?.spec;
  const isTrusted = ({ targetRef, addresses: [address = ''] }: Endpoint): boolean => {
    if (targetRef?.kind !== 'Pod') return Boolean(anyNode && slotOf(address, anyNode.network));
    const pod = podOf(targetRef);
    const node = nodes.get(pod?.spec?.nodeName ?? '');
    if (!pod || !node || isMirrorPod(pod) || (targetRef.uid && targetRef.uid !== pod.metadata?.uid))
      return false;
    return pod.spec?.hostNetwork ? address === node.address : isPodAddressOf(placeOf(node), address);
  };
  return slices.map((slice) => ({ ...slice, endpoints: (slice.endpoints ?? []).filter(isTrusted) }));
}
