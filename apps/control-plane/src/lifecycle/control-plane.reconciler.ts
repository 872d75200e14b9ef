import { Clock } from '@ebbtide/clock';
import { egressAddressOf, hasUnreleasedNodes, sleepAfterMsOf } from '@ebbtide/clusters';
import { checkFence } from '@ebbtide/concurrency';
import { atStart, watch, type Controller, type KubeClient, type Requeue } from '@ebbtide/controller-kit';
import { AccountCache, Hosting, removeFinalizer } from '@ebbtide/hosting';
import {
  Bus,
  clusterPath,
  Clusters,
  isAsleep,
  messageOf,
  overQuota,
  refOf,
  type Cluster,
} from '@ebbtide/sdk';
import { Log } from '@ebbtide/service';
import { urlOf } from '@ebbtide/sockets';
import { Injectable } from '@nestjs/common';
import { StoredBackups } from '../backups/stored-backups';
import { Runtime } from '../runtime/runtime';
import { ControlPlaneSettings, maxConcurrentStarts } from '../settings';
import { Idleness } from '../sleep/idleness';
import { eraseVolumesOf } from '../volumes/cluster-volumes';
import { Bootstrap } from './bootstrap';
import { ControlPlanes } from './control-planes';
import { nextStep } from './next-step';
import type { Findings, History, Observed, Step } from './observed';
import { mayReclaim, ORPHAN_GRACE_MS } from './orphans';
import { StartQueue } from './start-queue';
import { writeStatus, type OwnStatus } from './status';
import { UpgradeBackups } from './upgrade-backups';

/** A reconcile that needs more steps than this is in a loop. */
const MAX_STEPS = 40;

/** Reconciles each Cluster's control plane: observes its state, and performs the steps that `nextStep` returns. */
@Injectable()
export class ControlPlaneReconciler {
  private readonly controller: Controller;
  private readonly startQueue: StartQueue;
  private readonly upgradeBackups = new UpgradeBackups((id) => this.controller.enqueue(id));
  /** Has entries only for clusters whose control planes are running. */
  private readonly histories = new Map<string, History & { generation: number; instanceId?: string }>();
  private readonly missingSince = new Map<string, number>();

  constructor(
    private readonly settings: ControlPlaneSettings,
    private readonly hosting: Hosting,
    private readonly runtime: Runtime,
    private readonly planes: ControlPlanes,
    private readonly bootstrap: Bootstrap,
    private readonly idleness: Idleness,
    private readonly backups: StoredBackups,
    private readonly accounts: AccountCache,
    private readonly bus: Bus,
    private readonly log: Log,
    private readonly clock: Clock,
  ) {
    this.controller = hosting.leadership.controller({
      name: 'clusters',
      for: watch(hosting.clusters, (cluster, { previous }) => this.requestFor(cluster, previous)),
      watches: [
        watch(
          hosting.nodeClaims,
          ({ spec, status }, { deleted, previous }) =>
            (deleted || !previous || status.teardown === 'Done') && spec.cluster.id,
        ),
        watch(runtime, (id) => id),
        atStart(() => runtime.clusterIds()),
      ],
      reconcile: (id) => this.reconcile(id),
    });
    this.startQueue = new StartQueue(maxConcurrentStarts(settings), (id) => this.controller.enqueue(id));
  }

  private requestFor({ spec, metadata, status }: Cluster, previous?: Cluster): string | undefined {
    if (this.hosting.manages(metadata)) return spec.id;
    if (this.hosting.observeOnly && previous?.status.phase !== status.phase)
      this.log.info(
        { cluster: spec.id, name: metadata.name, phase: status.phase },
        'A cluster is only observed',
      );
    return undefined;
  }

  private async reconcile(id: string): Promise<Requeue> {
    let found: Findings = {};
    let inStartQueue = false;
    try {
      for (let steps = 0; steps < MAX_STEPS; steps++) {
        // Check that this replica still leads. API clients check that themselves, but etcd and process calls do not.
        checkFence();
        const cluster = this.hosting.cluster(id);
        if (!cluster) return await this.reclaim(id);
        if (!this.hosting.manages(cluster.metadata)) return;
        this.missingSince.delete(id);
        // If the control plane instance was replaced, the last readiness probe no longer applies.
        if (this.histories.get(id)?.instanceId !== this.runtime.instance(id)?.id && found.ready)
          found.ready = undefined;
        const observed = this.observe(cluster, found);
        const step = nextStep(cluster, observed);
        if (step.do === 'fail') throw new Error(step.error);
        if (step.do === 'erase') return await this.erase(cluster);
        if (step.do === 'wait') {
          inStartQueue = step.inStartQueue ?? false;
          return step.until === undefined ? undefined : { at: step.until };
        }
        found = { ...found, ...(await this.perform(step, cluster, observed)) };
      }
      throw new Error(`The reconcile did not finish within ${MAX_STEPS} steps.`);
    } finally {
      if (!inStartQueue) this.startQueue.release(id);
      // The upgrade backup's result has been used, or the cluster was switched off or deleted.
      if (found.backup !== 'running') this.upgradeBackups.discard(id);
    }
  }

  private observe(cluster: Cluster, found: Findings): Observed {
    const { id, account } = cluster.spec;
    const { name, generation } = cluster.metadata;
    const now = this.clock.now();
    const instance = this.runtime.instance(id);
    const history = this.histories.get(id) ?? { changedAt: now, generation };
    if (history.generation !== generation) Object.assign(history, { changedAt: now, generation });
    if (history.instanceId !== instance?.id && history.readySince !== undefined)
      Object.assign(history, { replacedAt: now, readySince: undefined, bootstrap: undefined });
    if (instance) this.histories.set(id, Object.assign(history, { instanceId: instance.id }));
    return {
      now,
      url: this.settings.publicUrl + clusterPath(account, name),
      addresses: `${urlOf('https', egressAddressOf(this.settings))} ${this.settings.advertiseAddress} etcd-proxy`,
      sleepAfterMs: sleepAfterMsOf(cluster, this.settings),
      bootstrapDigest: this.bootstrap.digest(cluster),
      claims: this.hosting.nodeClaimsOf(id),
      held: this.runtime.holds(id),
      instance,
      crashes: this.runtime.crashes(id),
      history,
      found,
    };
  }

  private async perform(
    step: Exclude<Step, { do: 'wait' | 'fail' | 'erase' }>,
    cluster: Cluster,
    observed: Observed,
  ): Promise<Findings | undefined> {
    const { instance, history, now } = observed;
    const { id } = cluster.spec;
    const api = (): Promise<KubeClient> => this.planes.client(cluster);
    switch (step.do) {
      case 'report':
        return this.report(cluster, step.status, step.ifUnchanged);
      case 'announce':
        // The start continues even if the status can't be written.
        await this.report(cluster, step.status).catch((error: unknown) =>
          this.log.warn({ cluster: id, error: messageOf(error) }, "A Cluster's status update failed"),
        );
        return { announced: true };
      case 'check-for-unmanaged-server':
        return { unmanagedServer: await this.planes.hasUnmanagedApiServer(cluster) };
      case 'acquire-start-slot':
        return (
          this.awakeQuota(cluster, observed) ?? {
            startSlot: this.startQueue.acquire(id, instance ? undefined : this.runtime.shortage()),
          }
        );
      case 'start':
        return this.planes.start(cluster, step.build).then(
          () => ({ ready: false }),
          (error: unknown) => ({ startError: messageOf(error) }),
        );
      case 'probe':
        return { ready: await this.planes.isReady(cluster) };
      case 'start-controllers':
        await this.planes.startControllers(cluster);
        history.readySince = now;
        return;
      case 'bootstrap':
        this.startQueue.release(id);
        history.bootstrap = await this.bootstrap.attempt(await api(), cluster, history.bootstrap);
        return;
      case 'check-idle':
        return { idle: await this.idleness.of(cluster, await api(), history.readySince ?? now) };
      case 'back-up':
        return { backup: await this.upgradeBackups.ensure(id, () => this.backups.take(cluster, 'upgrade')) };
      case 'stop':
        await this.stop(id);
        return { unmanagedServer: false };
    }
  }

  /**
   * Checks the account's quota of awake clusters. One with nodes is exempt, since releasing them needs its API server.
   * The caller takes the start slot with no `await` in between, so two clusters can't both pass.
   */
  private awakeQuota({ spec }: Cluster, observed: Observed): Findings | undefined {
    const limit = this.accounts.quotasOf(spec.account).awakeClusters;
    const isUp = (id: string): boolean =>
      this.startQueue.hasSlot(id) || this.runtime.instance(id) !== undefined;
    if (limit === undefined || isUp(spec.id) || hasUnreleasedNodes(observed)) return undefined;
    if (this.accounts.clustersOf(spec.account).filter((other) => isUp(other.spec.id)).length < limit)
      return undefined;
    return {
      overQuota: `${overQuota('awakeClusters', limit)}. It starts when another sleeps or is switched off.`,
    };
  }

  private async stop(id: string): Promise<void> {
    const cluster = this.hosting.cluster(id);
    // Drain the gateway's requests first. A sleeping cluster has none. If the gateway does not answer, stop anyway.
    if (cluster && !isAsleep(cluster) && this.runtime.instance(id))
      await this.bus
        .send('ebb.v1.gateway.drain-requests', { cluster: refOf(cluster) })
        .catch(() => undefined);
    this.histories.delete(id);
    await this.planes.stop(id);
  }

  private async erase(cluster: Cluster): Promise<undefined> {
    await eraseVolumesOf(this.hosting.api, refOf(cluster));
    await this.backups.erase(cluster.spec.id);
    await this.planes.erase(cluster);
    await removeFinalizer(this.hosting.api, Clusters, cluster);
  }

  /**
   * Stops a control plane whose Cluster is gone, as after a forced removal of its finalizer. Its data is not erased,
   * because only the Cluster recorded which etcd holds it.
   */
  private async reclaim(id: string): Promise<Requeue> {
    if (this.hosting.observeOnly || !this.runtime.holds(id)) return;
    const { clusters } = this.hosting;
    const now = this.clock.now();
    const since = this.missingSince.get(id) ?? now;
    this.missingSince.set(id, since);
    if (!mayReclaim(since, clusters.current ? clusters.list() : 'unknown', now))
      return { at: now + ORPHAN_GRACE_MS };
    await this.stop(id);
    this.missingSince.delete(id);
    return undefined;
  }

  private async report(cluster: Cluster, status: OwnStatus, ifUnchanged?: boolean): Promise<undefined> {
    await writeStatus(this.hosting, cluster, status, ifUnchanged);
    const { phase, reason } = status;
    if (phase === cluster.status.phase && reason === cluster.status.reason) return;
    this.log.info(
      { cluster: cluster.spec.id, name: cluster.metadata.name, phase, reason },
      'A cluster changed phase',
    );
    this.bus.emit('ebb.v1.event.cluster', { cluster: refOf(cluster), phase });
  }
}
