import { Clock } from '@ebbtide/clock';
import { deleteInNamespace, retryOnConflict } from '@ebbtide/clusters';
import { watch, type Controller, type Requeue } from '@ebbtide/controller-kit';
import { Hosting, removeFinalizer } from '@ebbtide/hosting';
import { keysSecret } from '@ebbtide/keys';
import { Clusters, EbbtideError, GROUP, isDeleting, refOf, type Cluster } from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import { SharedEtcd } from '../etcd/shared-etcd';
import { eraseVolumesOf } from '../volumes/cluster-volumes';

/** Keeps a Cluster that is deleted during its restore until everything that the restore wrote has been erased. */
const FINALIZER = `${GROUP}/restore`;
/** An annotation with the last time at which the replica that runs the restore reported that it is alive. */
const HEARTBEAT = `${GROUP}/restoring-at`;
const HEARTBEAT_MS = 4_000;
const ABANDONED_MS = 20_000;

/** Ensures that a restore either completes, or has its Cluster and all its data deleted, even if a replica crashes. */
@Injectable()
export class RestoreReconciler {
  /** The ids of the clusters that this replica is restoring. */
  private readonly ours = new Set<string>();
  private readonly controller: Controller;

  constructor(
    private readonly hosting: Hosting,
    private readonly etcd: SharedEtcd,
    private readonly clock: Clock,
  ) {
    this.controller = hosting.leadership.controller({
      name: 'restores',
      for: watch(hosting.clusters, ({ spec }) => (spec.restoring ? spec.id : undefined)),
      reconcile: (id) => this.reconcile(id),
    });
  }

  /** Runs `work` for a Cluster that was created with `spec.restoring`, and then clears that field so that it can start. */
  async complete(cluster: Cluster, work: () => Promise<void>): Promise<void> {
    const { id } = cluster.spec;
    const beat = (): object => ({ annotations: { [HEARTBEAT]: this.clock.timestamp() } });
    let beating: Promise<unknown> = Promise.resolve();
    const timer = setInterval(() => {
      beating = beating.then(() => this.change(cluster, () => ({ metadata: beat() }))).catch(() => undefined);
    }, HEARTBEAT_MS);
    this.ours.add(id);
    try {
      await this.change(cluster, (others) => ({
        metadata: { ...beat(), finalizers: [...others, FINALIZER] },
      }));
      await work();
      clearInterval(timer);
      await beating;
      await this.change(cluster, (finalizers) => ({
        metadata: { finalizers, annotations: { [HEARTBEAT]: null } },
        spec: { restoring: null },
      }));
    } catch (error) {
      // If this cleanup fails, a later reconcile repeats it.
      await this.discard(cluster).catch(() => undefined);
      throw error;
    } finally {
      clearInterval(timer);
      this.ours.delete(id);
      this.controller.enqueue(id);
    }
  }

  private async reconcile(id: string): Promise<Requeue> {
    const cluster = this.hosting.cluster(id);
    if (!cluster?.spec.restoring || this.ours.has(id) || !this.hosting.manages(cluster.metadata)) return;
    const { annotations, creationTimestamp } = cluster.metadata;
    const at = Date.parse(annotations?.[HEARTBEAT] ?? creationTimestamp) + ABANDONED_MS;
    if (this.clock.now() < at) return { at };
    return void (await this.discard(cluster));
  }

  private async discard(cluster: Cluster): Promise<void> {
    const { api } = this.hosting;
    const before = await this.read(cluster);
    // The patch that completed the restore may have been applied although its response was lost.
    if (before && !before.spec.restoring) return;
    if (before) await api.delete(Clusters, before.metadata);
    await this.etcd.erase(cluster.spec);
    await eraseVolumesOf(api, refOf(cluster));
    await deleteInNamespace(api, cluster.metadata.namespace, () => keysSecret(refOf(cluster)).delete(api));
    const after = await this.read(cluster);
    if (after) await removeFinalizer(api, Clusters, after, FINALIZER);
  }

  /** Patches the Cluster, retrying on conflicts. `patchFor` receives the Cluster's finalizers without ours. */
  private async change(
    cluster: Cluster,
    patchFor: (finalizers: string[]) => { metadata: object; spec?: object },
  ): Promise<void> {
    await retryOnConflict(`cluster ${cluster.metadata.name}`, async () => {
      const latest = await this.read(cluster);
      if (!latest || isDeleting(latest))
        throw new EbbtideError(
          'conflict',
          `Cluster ${cluster.metadata.name} was deleted during its restore.`,
        );
      const { finalizers = [], resourceVersion } = latest.metadata;
      const { metadata, spec } = patchFor(finalizers.filter((name) => name !== FINALIZER));
      const patch = { metadata: { ...metadata, resourceVersion }, spec };
      this.hosting.clusters.observe(await this.hosting.api.patch(Clusters, latest.metadata, patch));
    });
  }

  private async read({ metadata }: Cluster): Promise<Cluster | undefined> {
    const latest = await this.hosting.api.get(Clusters, metadata);
    return latest?.metadata.uid === metadata.uid ? latest : undefined;
  }
}
