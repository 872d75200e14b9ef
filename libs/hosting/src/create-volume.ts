import type { KubeClient } from '@ebbtide/controller-kit';
import {
  LABELS,
  refOf,
  volumeResourceName,
  Volumes,
  type Cluster,
  type Volume,
  type VolumeSpec,
} from '@ebbtide/sdk';
import { FINALIZER } from './finalizers';

/** Creates a Volume with a finalizer, which keeps the resource until the volume's data has been erased. */
export function createVolume(
  api: KubeClient,
  cluster: Cluster,
  { handle, size, claim }: Pick<VolumeSpec, 'handle' | 'size' | 'claim'>,
): Promise<Volume> {
  const { id, account } = cluster.spec;
  const metadata = {
    namespace: cluster.metadata.namespace,
    name: volumeResourceName(id, handle),
    labels: { [LABELS.clusterId]: id },
    finalizers: [FINALIZER],
  };
  return api.create(Volumes, { metadata, spec: { cluster: refOf(cluster), account, handle, size, claim } });
}
