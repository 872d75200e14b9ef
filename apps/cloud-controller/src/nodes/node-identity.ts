import { UNINITIALIZED_TAINT } from '@ebbtide/controller-kit';
import type { Instance } from '@ebbtide/sdk';
import type { Node, NodeAddress } from 'kubernetes-types/core/v1';
import type { Patch } from '../writes';

export function addressesOf({ name, address }: Instance): NodeAddress[] {
  return [
    { type: 'InternalIP', address },
    { type: 'Hostname', address: name },
  ];
}

export function hasAddresses(node: Node, instance: Instance): boolean {
  const present = node.status?.addresses ?? [];
  return addressesOf(instance).every(({ type, address }) =>
    present.some((each) => each.type === type && each.address === address),
  );
}

/** The patch that sets a Node's provider id, pod range and labels and removes its taint. Undefined if none is needed. */
export function identityPatch(
  { metadata = {}, spec = {} }: Node,
  { providerId, podCidr, labels }: Instance,
): Patch | undefined {
  const tainted = spec.taints?.some(({ key }) => key === UNINITIALIZED_TAINT);
  const labelled = Object.entries(labels).every(([key, value]) => metadata.labels?.[key] === value);
  if (!tainted && labelled && spec.providerID && spec.podCIDR) return undefined;
  return {
    // A merge patch replaces the whole list of taints, so it must fail if the Node has changed.
    metadata: { resourceVersion: metadata.resourceVersion, labels },
    spec: {
      // Both fields are immutable once set.
      ...(!spec.providerID && { providerID: providerId }),
      ...(!spec.podCIDR && { podCIDR: podCidr, podCIDRs: [podCidr] }),
      taints: spec.taints?.filter(({ key }) => key !== UNINITIALIZED_TAINT),
    },
  };
}
