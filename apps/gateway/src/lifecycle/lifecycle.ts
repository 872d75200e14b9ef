import { WorkQueue, type Revisit } from '@ebbtide/controller-kit';
import { Hosting, removeFinalizer } from '@ebbtide/hosting';
import { Bus, clusterPath, Clusters, messageOf, refOf, type Cluster } from '@ebbtide/sdk';
import { Log } from '@ebbtide/service';
import { Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import { Runtime, type Instance } from '../control-plane/runtime';
import { GatewaySettings } from '../settings';
import { bootstrapTenant } from './bootstrap';
import { ControlPlanes } from './control-planes';
import { goalOf } from './goal';
import { bootstrappedNow, isBootstrapped, ownStatus, writeStatus, type OwnStatus } from './status';

/** An API server sends no notice that it is ready, so a starting one is asked this often. */
const STARTING_PROBE_MS = 40;
const FAILING_PROBE_MS = 500;
const START_LIMIT_MS = 120_000;

/** Brings each Cluster to its goal. */
@Injectable()
export class Lifecycle implements OnApplicationBootstrap {
  constructor(
    private readonly settings: GatewaySettings,
    private readonly hosting: Hosting,
    private readonly runtime: Runtime,
    private readonly planes: ControlPlanes,
    private readonly bus: Bus,
    private readonly log: Log,
  ) {}

  async onApplicationBootstrap(): Promise<void> {
    // Before the front opens: it must hold requests for these, not send them to a dead address.
    const stale = this.hosting.clusters
      .list()
      .filter(({ spec, status }) => status.phase === 'Ready' && !this.runtime.instance(spec.id));
    await Promise.all(stale.map((cluster) => this.announceStart(cluster)));

    const queue = new WorkQueue('clusters', this.log, (id) => this.reconcile(id));
    this.hosting.clusters.onChange(({ spec }) => queue.add(spec.id));
    this.hosting.claims.onChange(
      ({ spec, status }, { deleted }) =>
        (deleted || status.teardown === 'Done') && queue.add(spec.cluster.id),
    );
    this.runtime.onExit((id) => queue.add(id));
    for (const id of this.runtime.clusterIds()) queue.add(id);
  }

  private async reconcile(id: string): Promise<Revisit> {
    const cluster = this.hosting.cluster(id);
    // Someone took the finalizer off. The data stays, since nothing says any more where it is.
    if (!cluster) return void (await this.planes.stop(id));
    const { url, instance, bootstrapped } = ownStatus(cluster);
    switch (goalOf(cluster, this.hosting.claimsOf(id))) {
      case 'serve':
        return this.serve(cluster);
      case 'stop':
        await this.report(cluster, { phase: 'Unavailable', reason: 'off', url, bootstrapped });
        return void (await this.planes.stop(id));
      case 'drain':
        return this.report(cluster, {
          phase: 'Draining',
          message: 'Its nodes are being given back.',
          url,
          instance,
        });
      case 'erase':
        if (cluster.status.phase !== 'Draining' || instance)
          return this.report(cluster, { phase: 'Draining', url });
        await this.planes.erase(cluster);
        return void (await removeFinalizer(this.hosting.api, Clusters, cluster));
      case 'hold':
        return this.report(cluster, {
          phase: 'Draining',
          message: 'It is draining, and can only be deleted.',
          url,
          instance,
        });
    }
  }

  private async serve(cluster: Cluster): Promise<Revisit> {
    const { id, account, grants } = cluster.spec;
    const instance = this.runtime.instance(id) ?? (await this.start(cluster));
    const api = await this.planes.client(cluster, instance);
    if (!(await api.isReady())) return this.awaitApiServer(cluster, instance);

    this.runtime.startControllers(id);
    const url = this.settings.publicUrl + clusterPath(account, cluster.metadata.name);
    const running = { url, instance: { id: instance.id, address: instance.address } };
    if (!isBootstrapped(cluster)) {
      await bootstrapTenant(api, grants, this.settings.advertiseAddress).catch(async (error: unknown) => {
        // The instance is named all the same, so that the nodes that might mend the bootstrap can come.
        await this.report(cluster, {
          phase: 'Initializing',
          message: `The bootstrap failed: ${messageOf(error)}`,
          ...running,
        });
        throw error;
      });
    }
    return this.report(cluster, { phase: 'Ready', ...running, bootstrapped: bootstrappedNow(cluster) });
  }

  private async start(cluster: Cluster): Promise<Instance> {
    if (cluster.status.reason !== 'failing' || cluster.status.instance) await this.announceStart(cluster);
    try {
      return await this.planes.start(cluster);
    } catch (error) {
      await this.report(cluster, {
        phase: 'Unavailable',
        reason: 'failing',
        message: messageOf(error),
        url: cluster.status.url,
      });
      throw error;
    }
  }

  /** The start goes on even if this can't be written. */
  private announceStart(cluster: Cluster): Promise<void> {
    return this.report(cluster, { phase: 'Initializing', url: cluster.status.url }).catch((error: unknown) =>
      this.log.warn({ cluster: cluster.spec.id, error: messageOf(error) }, 'A status could not be written'),
    );
  }

  private async awaitApiServer(cluster: Cluster, instance: Instance): Promise<Revisit> {
    const failure = this.runtime.lastFailure(cluster.spec.id);
    const starting = failure === undefined && Date.now() - instance.startedAt < START_LIMIT_MS;
    if (starting) return { at: Date.now() + STARTING_PROBE_MS };
    const message =
      failure === undefined
        ? 'The API server is not ready.'
        : `The API server ended, and is started again. It said: ${failure}`;
    await this.report(cluster, { ...ownStatus(cluster), phase: 'Unavailable', reason: 'failing', message });
    return { at: Date.now() + FAILING_PROBE_MS };
  }

  private async report(cluster: Cluster, status: OwnStatus): Promise<undefined> {
    const latest = this.hosting.cluster(cluster.spec.id) ?? cluster;
    await writeStatus(this.hosting, latest, status);
    if (status.phase === latest.status.phase) return;
    this.log.info(
      { cluster: cluster.spec.id, name: cluster.metadata.name, phase: status.phase },
      'A cluster changed phase',
    );
    this.bus.emit('ebb.v1.event.cluster', { cluster: refOf(cluster), phase: status.phase });
  }
}
