import { GROUP } from './names';

/** Volumes whose data lives with the installation, and which a node only mounts. */
export const DURABLE = {
  storageClass: 'durable',
  /** The CSI driver, and the provisioner of every StorageClass that makes such volumes. */
  driver: `volumes.${GROUP}`,
  /** On a Node: `true` if its guest can mount them. Its agent sets it when the guest joins. */
  nodeLabel: `${GROUP}/durable-volumes`,
  /** On a Node: a comma-separated list of the handles of the volumes that its agent has mounted or is mounting. */
  inUseAnnotation: `${GROUP}/volumes-in-use`,
  /** How many volumes one node can attach. */
  perNode: 16,
  /** How many volumes one cluster can have. It is limited because a backup runs all their servers at once. */
  perCluster: 100,
  /** A smaller request is rounded up to this. */
  minBytes: 16 * 2 ** 20,
  maxBytes: 2 ** 40,
} as const;

/** A handle names a volume within its own cluster, and means nothing in any other. */
export const VOLUME_HANDLE_PATTERN = /^pvc-[-0-9a-f]{36}$/;

/** The handle of a PersistentVolume, if it is a durable one. */
export function durableHandleOf(
  volume: { spec?: { csi?: { driver: string; volumeHandle: string } } } | undefined,
): string | undefined {
  const csi = volume?.spec?.csi;
  return csi?.driver === DURABLE.driver ? csi.volumeHandle : undefined;
}

/** The handles in a Node's `inUseAnnotation`. */
export function volumesInUseOn(
  node: { metadata?: { annotations?: Record<string, string> } } | undefined,
): string[] {
  return node?.metadata?.annotations?.[DURABLE.inUseAnnotation]?.split(',').filter(Boolean) ?? [];
}

/** While a volume is attached to one Node, every other Node has this label. */
export function attachedElsewhereLabel(handle: string): string {
  return `attached-elsewhere.${GROUP}/${handle}`;
}

/** The name of the Volume resource. */
export function volumeResourceName(clusterId: string, handle: string): string {
  return `${clusterId}-${handle}`;
}

/** How long a node's release waits for its volumes to be unmounted, and how long a forced drain waits for its pods. */
export const UNMOUNT_LIMIT_MS = 120_000;
