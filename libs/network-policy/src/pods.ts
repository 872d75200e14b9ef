import { NETWORK, slotOf } from '@ebbtide/sdk';
import { isMirrorPod } from '@ebbtide/pods';
import type { ContainerPort, Pod } from 'kubernetes-types/core/v1';

/** A node as its NodeClaim describes it. A Node object is its bidder's to write. */
export interface RentedNode {
  name: string;
  slot: number;
  rental: string;
  /** By uid, the addresses that its agent has set aside for its pods. */
  addresses?: ReadonlyMap<string, string>;
}

/** What a policy's selectors can match. */
export interface Selectable {
  namespace: string;
  labels: Record<string, string> | undefined;
  address: string | undefined;
  namedPorts: ContainerPort[];
}

/** Policies admit DNS by the labels that it has in other clusters. */
export const CLUSTER_DNS: Selectable = {
  namespace: 'kube-system',
  labels: { 'k8s-app': 'kube-dns' },
  address: NETWORK.dnsAddress,
  namedPorts: [
    { name: 'dns', containerPort: 53, protocol: 'UDP' },
    { name: 'dns-tcp', containerPort: 53, protocol: 'TCP' },
  ],
};

/** Whether the pod has, or will have, an address of its own that policies apply to. */
export function isOnPodNetwork(pod: Pod): boolean {
  const isFinished = pod.status?.phase === 'Succeeded' || pod.status?.phase === 'Failed';
  return Boolean(pod.spec?.nodeName) && !pod.spec?.hostNetwork && !isFinished && !isMirrorPod(pod);
}

/** A node reports its pods' addresses, so one counts only inside that node's own pod range. */
export function isPodAddressOf({ slot }: Pick<RentedNode, 'slot'>, address: string): boolean {
  return slotOf(address) === slot && !address.startsWith('10.127.');
}

export function selectableOf({ metadata, spec, status }: Pod, node: RentedNode): Selectable {
  const address = node.addresses?.get(metadata?.uid ?? '') ?? status?.podIP;
  const sidecars = spec?.initContainers?.filter(({ restartPolicy }) => restartPolicy === 'Always') ?? [];
  return {
    namespace: metadata?.namespace ?? '',
    labels: metadata?.labels,
    address: address && isPodAddressOf(node, address) ? address : undefined,
    namedPorts: [...(spec?.containers ?? []), ...sidecars].flatMap(({ ports = [] }) =>
      ports.filter(({ name }) => name),
    ),
  };
}
