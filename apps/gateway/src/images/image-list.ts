import { within } from '@ebbtide/concurrency';
import type { Cluster, NodeImage } from '@ebbtide/sdk';

const UNNEEDED_LIST_LIMIT_MS = 2_000;

/**
 * The list that a node gets, given the archive's answer. A node with a wrong, empty list would pull a loaded name from
 * its public registry, where a stranger may have published it. So only a cluster into which nothing was ever loaded does
 * without the archive. It is asked even then, since this replica may not have seen the first load yet.
 */
export async function listFor(
  cluster: Cluster | undefined,
  stored: Promise<NodeImage[]>,
): Promise<NodeImage[]> {
  if (!cluster || cluster.status.firstImageLoadAt) return stored;
  return (
    (await within(
      UNNEEDED_LIST_LIMIT_MS,
      stored.catch(() => undefined),
    )) ?? []
  );
}
