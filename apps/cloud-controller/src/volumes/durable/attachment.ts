import { claimNamesOf, createdAt, isFinished, isMirrorPod } from '@ebbtide/pods';
import {
  attachedElsewhereLabel,
  durableHandleOf,
  isDeleting,
  volumesInUseOn,
  type Volume,
  type VolumeAttachment,
} from '@ebbtide/sdk';
import type { Node, PersistentVolume, Pod } from 'kubernetes-types/core/v1';
import type { DurableStorage } from './storage';

export interface ClusterNodes {
  get(name: string): Node | undefined;
  /** The uid of the NodeClaim that currently rents the node of this name. */
  nodeClaimOf(name: string): string | undefined;
  /** Whether the NodeClaim with this uid is known to have ended. */
  hasEnded(uid: string): boolean;
}

/** An unfinished pod that is bound to a node, with the PersistentVolume through which it uses the volume. */
export interface VolumeUser {
  pod: Pod;
  node: string;
  pv: PersistentVolume;
}

export function pvcNamesOf({ metadata, spec }: Pod): string[] {
  return (spec?.volumes ?? []).flatMap(
    ({ name, persistentVolumeClaim, ephemeral }) =>
      persistentVolumeClaim?.claimName ?? (ephemeral ? `${metadata?.name ?? ''}-${name}` : []),
  );
}

/** The pods that use each durable volume, by the volume's handle, oldest first. */
export function usersByHandle(
  pods: readonly Pod[],
  storage: DurableStorage,
): Map<string | undefined, VolumeUser[]> {
  const users = pods.flatMap((pod) => {
    const node = pod.spec?.nodeName;
    // A node writes its own mirror pods, and must not get a volume by naming it in one.
    if (!node || isFinished(pod) || isMirrorPod(pod)) return [];
    return pvcNamesOf(pod).flatMap((name) => {
      const pvc = storage.pvc(pod.metadata?.namespace, name);
      // An ephemeral volume's PVC may belong to an earlier pod of the same name, or to no pod.
      const isOwn =
        claimNamesOf(pod).includes(name) ||
        pvc?.metadata?.ownerReferences?.some(({ uid }) => uid === pod.metadata?.uid);
      const pv = pvc && isOwn && storage.boundTo(pvc);
      return pv ? { pod, node, pv } : [];
    });
  });
  users.sort((a, b) => createdAt(a.pod) - createdAt(b.pod));
  return Map.groupBy(users, ({ pv }) => durableHandleOf(pv));
}

/**
 * Where a volume is to be attached. It stays on its node while a pod there uses it or the agent still has it mounted,
 * unless that node's contract is over. It then goes to the node of the oldest pod that waits for it.
 */
export function wantedNode(
  { spec: { attachment, handle } }: Volume,
  users: readonly VolumeUser[],
  nodes: ClusterNodes,
): Pick<VolumeAttachment, 'node' | 'nodeClaim'> | undefined {
  if (attachment && !nodes.hasEnded(attachment.nodeClaim)) {
    const holder = nodes.nodeClaimOf(attachment.node);
    const isUsed =
      users.some(({ node }) => node === attachment.node) ||
      volumesInUseOn(nodes.get(attachment.node)).includes(handle);
    // If the node has no NodeClaim, a new one may be about to adopt it, so the volume stays. If it has a different
    // NodeClaim, it is a new guest with the same name, and the volume is not mounted there.
    if (isUsed && (holder ?? attachment.nodeClaim) === attachment.nodeClaim) return attachment;
  }
  for (const { pod, node } of users) {
    const nodeClaim = nodes.nodeClaimOf(node);
    if (nodeClaim && !isDeleting(pod)) return { node, nodeClaim };
  }
  return undefined;
}

/** The changes to a Node's labels that keep off it the pods whose volumes are attached to other nodes. */
export function labelChanges({ metadata }: Node, volumes: readonly Volume[]): Record<string, string | null> {
  const wanted = volumes
    .filter(({ spec }) => spec.attachment && spec.attachment.node !== metadata?.name)
    .map(({ spec }) => attachedElsewhereLabel(spec.handle));
  const present = Object.keys(metadata?.labels ?? {}).filter((key) =>
    key.startsWith(attachedElsewhereLabel('')),
  );
  return Object.fromEntries([
    ...wanted.filter((key) => !present.includes(key)).map((key) => [key, 'true'] as const),
    ...present.filter((key) => !wanted.includes(key)).map((key) => [key, null] as const),
  ]);
}

/**
 * Pending pods that were scheduled to another node just before the labels were set. A pod counts only once its node has
 * the label and its PV's node affinity avoids that label, so that its replacement can't be scheduled there too.
 */
export function misplacedPods(
  { spec: { attachment, handle } }: Volume,
  users: readonly VolumeUser[],
  nodes: ClusterNodes,
): Pod[] {
  const label = attachedElsewhereLabel(handle);
  if (!users.some(({ pod, node }) => node === attachment?.node && !isDeleting(pod))) return [];
  const avoidsLabel = ({ spec }: PersistentVolume): boolean =>
    spec?.nodeAffinity?.required?.nodeSelectorTerms.every(({ matchExpressions = [] }) =>
      matchExpressions.some(({ key }) => key === label),
    ) ?? false;
  return users
    .filter(({ node, pv }) => node !== attachment?.node && avoidsLabel(pv))
    .filter(({ node }) => nodes.get(node)?.metadata?.labels?.[label] !== undefined)
    .map(({ pod }) => pod)
    .filter((pod) => pod.status?.phase === 'Pending' && !isDeleting(pod));
}
