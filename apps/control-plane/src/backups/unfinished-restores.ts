import { deleteInNamespace, despiteConflicts } from '@ebbtide/clusters';
import { Clock, watch, type Controller, type Requeue } from '@ebbtide/controller-kit';
import { Hosting, removeFinalizer } from '@ebbtide/hosting';
import { keysSecret } from '@ebbtide/keys';
import { Clusters, EbbtideError, GROUP, isDeleting, refOf, type Cluster } from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import { Store } from '../etcd/store';
import { eraseVolumesOf } from '../volumes/cluster-volumes';

/** Keeps a deleted Cluster until what its restore wrote after the deletion is erased too. */
const FINALIZER = `${GROUP}/restore`;
/** When the gateway that loads the backup last said that it is alive. */
const HEARTBEAT = `${GROUP}/restoring-at`;
const HEARTBEAT_MS = 4_000;
const ABANDONED_MS = 20_000;

/** Sees to it that a Cluster that is being restored ends whole, or is removed with all that was written for it. */
@Injectable()
export class UnfinishedRestores {
  private readonly ours = new Set<string>();
  private readonly controller: Controller;

  constructor(
    private readonly hosting: Hosting,
    private readonly store: Store,
    private readonly clock: Clock,
  ) {
    this.controller = hosting.leadership.controller({
      name: 'restores',
      for: watch(hosting.clusters, ({ spec }) => (spec.restoring ? spec.id : undefined)),
      reconcile: (id) => this.reconcile(id),
    });
  }

  /** Does the work for a Cluster that was created with `restoring`, and then lets it start. */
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
      // If this fails too, the queue does it.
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
    if (!cluster?.spec.restoring || this.ours.has(id) || !this.hosting.runs(cluster.metadata)) return;
    const { annotations, creationTimestamp } = cluster.metadata;
    const at = Date.parse(annotations?.[HEARTBEAT] ?? creationTimestamp) + ABANDONED_MS;
    if (this.clock.now() < at) return { at };
    return void (await this.discard(cluster));
  }

  private async discard(cluster: Cluster): Promise<void> {
    const { api } = this.hosting;
    const before = await this.read(cluster);
    // The write that ended the restore may have been applied although its answer was lost.
    if (before && !before.spec.restoring) return;
    if (before) await api.delete(Clusters, before.metadata);
    await this.store.erase(cluster.spec);
    await eraseVolumesOf(api, refOf(cluster));
    await deleteInNamespace(this.hosting.api, cluster.metadata.namespace, () =>
      keysSecret(refOf(cluster)).delete(api),
    );
    const after = await this.read(cluster);
    if (after) await removeFinalizer(api, Clusters, after, FINALIZER);
  }

  /** `patchFor` is given the finalizers that are not ours. */
  private async change(
    cluster: Cluster,
    patchFor: (finalizers: string[]) => { metadata: object; spec?: object },
  ): Promise<void> {
    await despiteConflicts(`cluster ${cluster.metadata.name}`, async () => {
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
