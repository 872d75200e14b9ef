import type { WorkQueue } from '@ebbtide/controller-kit';
import type { Owner } from './cluster-controller';

/** A work queue that takes only the work of the clusters that this process runs. */
export class JoinedQueue {
  constructor(
    private readonly queue: WorkQueue,
    private readonly admits: (owner: Owner | undefined) => boolean,
  ) {}

  /** What belongs to no known cluster is left to a process that runs them all. */
  add(key: string, owner: Owner | undefined): void {
    if (this.admits(owner)) this.queue.add(key);
  }

  /** Where the key is the cluster's id. */
  addCluster(cluster: Owner & { id: string }): void {
    this.add(cluster.id, cluster);
  }
}
