import { allOf, pollUntil } from '@ebbtide/concurrency';
import type { KubeClient } from '@ebbtide/controller-kit';
import { LABELS, Volumes, type ClusterRef, type Volume } from '@ebbtide/sdk';

const ERASE_LIMIT_MS = 30_000;

/** Deletes the Volumes of a cluster that is being deleted. Rejects unless all are gone in time. */
export async function eraseVolumesOf(api: KubeClient, { namespace, id }: ClusterRef): Promise<void> {
  const list = async (): Promise<Volume[]> =>
    (await api.list(Volumes, { namespace, labelSelector: `${LABELS.clusterId}=${id}` })).items;
  const volumes = await list();
  if (volumes.length === 0) return;
  await allOf(volumes.map(({ metadata }) => api.delete(Volumes, metadata)));
  const areGone = async (): Promise<boolean> => (await list()).length === 0;
  if (!(await pollUntil(areGone, { timeoutMs: ERASE_LIMIT_MS, intervalMs: 100 })))
    throw new Error("The cluster's volumes have not been erased yet.");
}
