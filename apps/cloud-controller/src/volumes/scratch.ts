import { ANNOTATIONS, GROUP, isScratch, PROVISIONED_BY, SCRATCH, type InstanceSnapshot } from '@ebbtide/sdk';
import type { PersistentVolume, PersistentVolumeClaim } from 'kubernetes-types/core/v1';
import type { StorageClass } from 'kubernetes-types/storage/v1';
import type { Storage } from './binding';
import { classOf, referenceTo, SELECTED_NODE, volumeNameFor, type Step } from './steps';

/** On a volume: its node's provider id. A node of the same name, in a restored cluster, has none of its data. */
const GUEST = `${GROUP}/guest`;
const NODE = `${GROUP}/node`;
/** On a volume whose node is gone: the claim that is to take the place of its own. */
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

/** By node: its volumes, and those that are being made. Either a claim or a volume keeps a folder. */
export function foldersByNode({
  pvcs,
  pvs,
  classes,
}: Pick<Storage, 'pvcs' | 'pvs' | 'classes'>): Map<string, string> {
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
    volumeMode === 'Block' && 'A scratch volume is a folder, so it has no volumeMode Block.',
    (dataSource ?? dataSourceRef ?? selector) &&
      'A scratch volume starts empty, so its claim has no dataSource and no selector.',
  ].find((each) => typeof each === 'string');
  if (refusal) {
    const notice = { type: 'Warning', reason: 'ProvisioningFailed', message: refusal } as const;
    const patch = { metadata: { annotations: { [ANNOTATIONS.refused]: refusal } } };
    return pvc.metadata?.annotations?.[ANNOTATIONS.refused] === refusal
      ? undefined
      : { do: 'patch-pvc', pvc, patch, notice };
  }
  if (!snapshot || !node) return undefined;
  const instance = snapshot.instances.find(({ name }) => name === node);
  // The scheduler then chooses again.
  if (!instance)
    return hasNode(node)
      ? undefined
      : { do: 'patch-pvc', pvc, patch: { metadata: { annotations: { [SELECTED_NODE]: null } } } };
  const name = volumeNameFor(pvc);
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
      nodeAffinity: {
        required: {
          nodeSelectorTerms: [
            { matchExpressions: [{ key: 'kubernetes.io/hostname', operator: 'In', values: [node] }] },
          ],
        },
      },
    },
  };
  const message = `This volume is a folder on ${node}, which is rented. Its data ends with that node: when its contract expires, when it fails, and when it is given back for lack of work.`;
  return { do: 'provision', pvc, pv, notice: { type: 'Warning', reason: 'DataEndsWithNode', message } };
}

/** The claim as its author wrote it. Undefined for a pod's own claim, which ends with that pod. */
export function successorOf({
  metadata = {},
  spec,
}: PersistentVolumeClaim): PersistentVolumeClaim | undefined {
  const { namespace, name, labels, annotations = {}, ownerReferences } = metadata;
  if (ownerReferences?.some(({ kind, controller }) => kind === 'Pod' && controller)) return undefined;
  const written = Object.entries(annotations).filter(([key]) => !/^(pv|volume)\.kubernetes\.io\//.test(key));
  return {
    metadata: { namespace, name, labels, annotations: Object.fromEntries(written), ownerReferences },
    spec: { ...spec, volumeName: undefined },
  };
}
