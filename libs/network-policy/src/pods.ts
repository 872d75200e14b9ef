import { addressesOf, addressesOfSlot, slotOf, type ClusterNetwork } from '@ebbtide/sdk';
import { isMirrorPod } from '@ebbtide/pods';
import type { ContainerPort, Pod } from 'kubernetes-types/core/v1';

/** A node as its NodeClaim describes it. The Node object is not trusted, since the bidder can write it. */
export interface RentedNode {
  name: string;
  slot: number;
  network?: ClusterNetwork;
  rental: string;
  /** The addresses that the node's agent has assigned, by pod uid. */
  addresses?: ReadonlyMap<string, string>;
}

/** What a policy's selectors can match. */
export interface Selectable {
  namespace: string;
  labels: Record<string, string> | undefined;
  address: string | undefined;
  namedPorts: ContainerPort[];
}

/** The node's DNS server, as a pod with kube-dns's usual labels, so that policies written for other clusters work. */
export function clusterDnsOf(network: ClusterNetwork | undefined): Selectable {
  return {
    namespace: 'kube-system',
    labels: { 'k8s-app': 'kube-dns' },
    address: addressesOf(network).dnsAddress,
    namedPorts: [
      { name: 'dns', containerPort: 53, protocol: 'UDP' },
      { name: 'dns-tcp', containerPort: 53, protocol: 'TCP' },
    ],
  };
}

/** Whether the pod has, or will have, an address of its own that policies apply to. */
export function isOnPodNetwork(pod: Pod): boolean {
  const isFinished = pod.status?.phase === 'Succeeded' || pod.status?.phase === 'Failed';
  return Boolean(pod.spec?.nodeName) && !pod.spec?.hostNetwork && !isFinished && !isMirrorPod(pod);
}

/** Whether an address is in a node's pod range. A node reports its pods' addresses, and is trusted only for those. */
export function isPodAddressOf(
  { slot, network }: Pick<RentedNode, 'slot' | 'network'>,
  address: string,
): boolean {
  return slotOf(address, network) === slot && address !== addressesOfSlot(slot, network).address;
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
