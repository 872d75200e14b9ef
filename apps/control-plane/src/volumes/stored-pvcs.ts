import { fieldAt, kubeObjectIn, type EtcdData } from '@ebbtide/etcd';
import {
  ANNOTATIONS,
  DURABLE,
  isQuantity,
  MAX_LISTED_CLAIMS,
  PROVISIONED_BY,
  SCRATCH,
  toUnits,
} from '@ebbtide/sdk';

/** A tenant's PersistentVolumeClaim as read from etcd, joined with its PersistentVolume and StorageClass. */
export interface StoredPvc {
  namespace: string;
  name: string;
  uid: string;
  phase: 'Pending' | 'Bound' | 'Lost';
  deleting: boolean;
  storageClass?: string;
  scratch: boolean;
  /** The handle of the durable volume that it is bound to. */
  handle?: string;
  requestedBytes?: number;
  bytes?: number;
  refusal?: string;
}

export interface StoredPvcs {
  pvcs: StoredPvc[];
  /** False if the cluster has more PVCs than `MAX_LISTED_CLAIMS`. */
  complete: boolean;
}

/** Field numbers, as in Kubernetes' `generated.proto`. */
const METADATA = {
  name: [1, 1],
  namespace: [1, 3],
  uid: [1, 5],
  deletionTimestamp: [1, 9],
  annotations: [1, 12],
};
const PVC = {
  requests: [2, 2, 2],
  volumeName: [2, 3],
  storageClassName: [2, 5],
  phase: [3, 1],
  capacity: [3, 3],
};
const VOLUME = { csiDriver: [2, 2, 22, 1], csiHandle: [2, 2, 22, 2] };
const CLASS = { provisioner: [2] };

/** Kubernetes still honours this annotation, and prefers it to `spec.storageClassName`. */
const BETA_CLASS = 'volume.beta.kubernetes.io/storage-class';
/** Strings are truncated to this length, since a tenant can write 256 KiB into an annotation. */
const MAX_TEXT_BYTES = 1_000;
/** The most PersistentVolumes, and the most StorageClasses, that are read. */
const MAX_CONSULTED = 5 * MAX_LISTED_CLAIMS;

/** Reads a cluster's PVCs directly from etcd, so its control plane need not be running. `prefix` is its etcd prefix. */
export async function readPvcs(data: Pick<EtcdData, 'read'>, prefix: string): Promise<StoredPvcs> {
  async function list<T>(plural: string, limit: number, decode: (object?: Buffer) => T): Promise<T[]> {
    const decoded: T[] = [];
    for await (const { value } of data.read(`${prefix}/${plural}`))
      if (decoded.push(decode(kubeObjectIn(value))) === limit) break;
    return decoded;
  }
  const found = await list('persistentvolumeclaims', MAX_LISTED_CLAIMS + 1, decodePvc);
  if (found.length === 0) return { pvcs: [], complete: true };
  const volumes = new Map(await list('persistentvolumes', MAX_CONSULTED, decodeVolume));
  const provisioners = new Map(await list('storageclasses', MAX_CONSULTED, decodeClass));
  const pvcs = found.slice(0, MAX_LISTED_CLAIMS).map(({ volumeName, ...pvc }) => {
    // Any PersistentVolumeClaim can name a PersistentVolume, but only one is bound to it.
    const volume = pvc.phase === 'Bound' ? volumes.get(volumeName) : undefined;
    const scratch =
      pvc.storageClass === SCRATCH.storageClass ||
      [provisioners.get(pvc.storageClass), volume?.provisioner].includes(SCRATCH.provisioner);
    return { ...pvc, scratch, handle: volume?.handle };
  });
  return { pvcs, complete: found.length <= MAX_LISTED_CLAIMS };
}

function decodePvc(object?: Buffer): Omit<StoredPvc, 'scratch' | 'handle'> & { volumeName?: string } {
  const phase = textAt(object, PVC.phase);
  return {
    namespace: textAt(object, METADATA.namespace) ?? '',
    name: textAt(object, METADATA.name) ?? '',
    uid: textAt(object, METADATA.uid) ?? '',
    phase: phase === 'Bound' || phase === 'Lost' ? phase : 'Pending',
    deleting: fieldAt(object, ...METADATA.deletionTimestamp) !== undefined,
    storageClass: annotationOf(object, BETA_CLASS) ?? textAt(object, PVC.storageClassName),
    volumeName: textAt(object, PVC.volumeName),
    requestedBytes: storageAt(object, PVC.requests),
    bytes: storageAt(object, PVC.capacity),
    refusal: annotationOf(object, ANNOTATIONS.refused),
  };
}

function decodeVolume(
  object?: Buffer,
): [name: string | undefined, { handle?: string; provisioner?: string }] {
  const isDurable = textAt(object, VOLUME.csiDriver) === DURABLE.driver;
  const handle = isDurable ? textAt(object, VOLUME.csiHandle) : undefined;
  return [textAt(object, METADATA.name), { handle, provisioner: annotationOf(object, PROVISIONED_BY) }];
}

function decodeClass(object?: Buffer): [name: string | undefined, provisioner: string | undefined] {
  return [textAt(object, METADATA.name), textAt(object, CLASS.provisioner)];
}

function annotationOf(object: Buffer | undefined, key: string): string | undefined {
  return textAt(mapValueAt(object, METADATA.annotations, key), []);
}

/** Undefined for a quantity that the API server accepts but that is too large for `toUnits`. */
function storageAt(object: Buffer | undefined, path: number[]): number | undefined {
  const quantity = textAt(mapValueAt(object, path, 'storage'), [1]);
  return quantity && isQuantity(quantity) ? toUnits(quantity) : undefined;
}

/** Kubernetes stores a string that is not set as an empty one. */
function textAt(message: Buffer | undefined, path: number[]): string | undefined {
  const field = fieldAt(message, ...path);
  return field?.length ? field.toString('utf8', 0, MAX_TEXT_BYTES) : undefined;
}

/** A map is a repeated field, each of whose entries has a key and a value. */
function mapValueAt(message: Buffer | undefined, path: number[], key: string): Buffer | undefined {
  let rest = fieldAt(message, ...path.slice(0, -1));
  while (rest) {
    const entry = fieldAt(rest, ...path.slice(-1));
    if (!entry || textAt(entry, [1]) === key) return fieldAt(entry, 2);
    rest = rest.subarray(entry.byteOffset - rest.byteOffset + entry.length);
  }
  return undefined;
}
