import { ANNOTATIONS, GROUP, isScratch, PROVISIONED_BY, SCRATCH, type InstanceSnapshot } from '@ebbtide/sdk';
import type { PersistentVolume, PersistentVolumeClaim } from 'kubernetes-types/core/v1';
import type { StorageClass } from 'kubernetes-types/storage/v1';
import {
  annotate,
  classOf,
  recordProblem,
  referenceTo,
  SELECTED_NODE,
  volumeNameFor,
  type Step,
  type Storage,
} from './steps';

/** A PV's annotation with its node's provider id. The name is not enough, since a restored cluster reuses node names. */
const GUEST = `${GROUP}/guest`;
const NODE = `${GROUP}/node`;
/** The annotation of a PV whose node is gone, with the PVC to create in place of the old one. */
export const SUCCESSOR = `${GROUP}/next-claim`;

export function nodeOfVolume({ metadata }: PersistentVolume): string {
  return metadata?.annotations?.[NODE] ?? '';
}

export function isOrphaned(pv: PersistentVolume, snapshot: InstanceSnapshot | undefined): boolean {
  const guest = pv.metadata?.annotations?.[GUEST];
  return (
    isScratch(pv) &&
    snapshot !== undefined &&
    !snapshot.instances.some(({ providerId }) => providerId === guest)
  );
}

/** By node, the names of the scratch folders that it must have. Either a PVC or a PV is enough to keep a folder. */
export function foldersByNode(storage: Pick<Storage, 'pvcs' | 'pvs' | 'classes'>): Map<string, string> {
  const { pvcs, pvs, classes } = storage;
  const ours = new Set(
    classes
      .filter(({ provisioner }) => provisioner === SCRATCH.provisioner)
      .map(({ metadata }) => metadata?.name),
  );
  const folders = [
    ...pvs.filter(isScratch).map((pv) => ({ node: nodeOfVolume(pv), name: pv.metadata?.name })),
    ...pvcs
      .filter((pvc) => ours.has(classOf(pvc)))
      .map((pvc) => ({
        node: pvc.metadata?.annotations?.[SELECTED_NODE] ?? '',
        name: volumeNameFor(pvc),
      })),
  ];
  return new Map(
    Map.groupBy(folders, ({ node }) => node)
      .entries()
      .map(([node, all]) => [node, [...new Set(all.map(({ name }) => name))].sort().join(',')]),
  );
}

export function provision(
  pvc: PersistentVolumeClaim,
  storageClass: StorageClass,
  { snapshot, hasNode }: Storage,
): Step | undefined {
  const { accessModes, resources, volumeMode, dataSource, dataSourceRef, selector } = pvc.spec ?? {};
  const node = pvc.metadata?.annotations?.[SELECTED_NODE];
  const refusal = [
    !node && 'Its StorageClass must have the volumeBindingMode WaitForFirstConsumer.',
    volumeMode === 'Block' && 'A scratch volume is a folder, so volumeMode Block is not supported.',
    (dataSource ?? dataSourceRef ?? selector) &&
      'A scratch volume starts empty, so its PersistentVolumeClaim cannot have a dataSource or a selector.',
  ].find((each) => typeof each === 'string');
  if (refusal) return recordProblem(pvc, ANNOTATIONS.refused, 'ProvisioningFailed', refusal);
  if (!snapshot || !node) return undefined;
  const instance = snapshot.instances.find(({ name }) => name === node);
  // The selected node is gone. Removing the annotation makes the scheduler choose again.
  if (!instance) return hasNode(node) ? undefined : annotate(pvc, SELECTED_NODE, undefined);
  const name = volumeNameFor(pvc);
  const matchExpressions = [{ key: 'kubernetes.io/hostname', operator: 'In', values: [node] }];
  const pv = {
    metadata: {
      name,
      annotations: { [PROVISIONED_BY]: SCRATCH.provisioner, [GUEST]: instance.providerId, [NODE]: node },
    },
    spec: {
      claimRef: referenceTo(pvc),
      storageClassName: classOf(pvc),
      persistentVolumeReclaimPolicy: storageClass.reclaimPolicy,
      accessModes,
      capacity: resources?.requests,
      local: { path: `${SCRATCH.folder}/${name}` },
      nodeAffinity: { required: { nodeSelectorTerms: [{ matchExpressions }] } },
    },
  };
  const message = `This volume is a folder on ${node}, which is rented. Its data is lost when that node goes away: when its contract expires, when it fails, and when it is released because it is idle.`;
  return { do: 'create-pv', pvc, pv, notice: { type: 'Warning', reason: 'DataEndsWithNode', message } };
}

/** A copy of the PVC as the tenant wrote it. Undefined for an ephemeral volume's PVC, which is deleted with its pod. */
export function successorOf(pvc: PersistentVolumeClaim): PersistentVolumeClaim | undefined {
  const { namespace, name, labels, annotations = {}, ownerReferences } = pvc.metadata ?? {};
  if (ownerReferences?.some(({ kind, controller }) => kind === 'Pod' && controller)) return undefined;
  const written = Object.entries(annotations).filter(([key]) => !/^(pv|volume)\.kubernetes\.io\//.test(key));
  return {
    metadata: { namespace, name, labels, annotations: Object.fromEntries(written), ownerReferences },
    spec: { ...pvc.spec, volumeName: undefined },
  };
}
