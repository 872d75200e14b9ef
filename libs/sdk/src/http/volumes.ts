/** How many of a cluster's PersistentVolumeClaims are listed. Its durable volumes are all listed. */
export const MAX_LISTED_CLAIMS = 1_000;

/** One PersistentVolumeClaim, or one durable volume that has none any more. */
export interface VolumeReport {
  namespace?: string;
  /** The name of the PersistentVolumeClaim. For a volume that has none, that of its last one. */
  claim?: string;
  storageClass?: string;
  /**
   * The phase of the PersistentVolumeClaim, or `Terminating`. A volume that has none is `Retained`,
   * and one whose PersistentVolumeClaim may be past the limit of the list is `Unknown`.
   */
  state: 'Pending' | 'Bound' | 'Lost' | 'Terminating' | 'Retained' | 'Unknown';
  /** Whether its data is a folder on one node, and is lost when that node is released. */
  dataEndsWithNode: boolean;
  /** Only a durable volume has one: the `csi.volumeHandle` of its PersistentVolume. */
  handle?: string;
  requestedBytes?: number;
  /** The provisioned size. */
  bytes?: number;
  /** The disk space that a durable volume used in the installation when it was last measured. */
  usedBytes?: number;
  /** The node to which a durable volume is attached. */
  node?: string;
  /** Why the volume can't be provisioned or expanded. */
  refusal?: string;
  /** Why the volume can't be read or written at present. */
  problem?: string;
}
