import { Clock } from '@ebbtide/clock';
import { VolumeCache } from '@ebbtide/clusters';
import { checkFence, KeyedMutex } from '@ebbtide/concurrency';
import { atStart, watch, type Requeue } from '@ebbtide/controller-kit';
import { AccountCache, Hosting, isUnchanged, removeFinalizer, type ClusterRequest } from '@ebbtide/hosting';
import { failureOf } from '@ebbtide/programs';
import { isDeleting, messageOf, Volumes, type Cluster, type Volume, type VolumeStatus } from '@ebbtide/sdk';
import { Log } from '@ebbtide/service';
import type { HostPort } from '@ebbtide/sockets';
import { DISK_MISSING, type ServerOrder, type ServerReport } from '@ebbtide/volumes';
import { Injectable } from '@nestjs/common';
import { whyRefused } from './admission';
import { Disks } from './disks';
import { VolumeMetrics } from './volume-metrics';
import { VolumeServers } from './volume-servers';
import { leasedUntil, mayCreateDisk, statusWhileServed, statusWhileStopped } from './volume-status';

const REPORT_EVERY_MS = 5_000;
/** A server that has not answered for this long is reported as failing. Until then it is polled, as it may be starting. */
const SERVER_TIMEOUT_MS = 20_000;
const STARTING_POLL_MS = 200;
const REFUSAL_RETRY_MS = 300_000;

/** Grants each Volume its size, runs its server while a node, a backup or a restore needs it, and erases it when it is deleted. */
@Injectable()
export class VolumeReconciler {
  private readonly byName: (name: string) => Volume[];
  private readonly quotaMutex = new KeyedMutex();
  private readonly silentSince = new Map<string, number>();

  constructor(
    private readonly hosting: Hosting,
    private readonly volumes: VolumeCache,
    private readonly accounts: AccountCache,
    private readonly servers: VolumeServers,
    private readonly disks: Disks,
    private readonly metrics: VolumeMetrics,
    private readonly log: Log,
    private readonly clock: Clock,
  ) {
    this.byName = volumes.informer.index(({ metadata }) => metadata.name);
    const requestFor = (volume: Volume): ClusterRequest => ({
      key: volume.metadata.name,
      cluster: volume.spec.cluster,
    });
    const requestByName = (key: string): ClusterRequest => ({
      key,
      cluster: this.byName(key)[0]?.spec.cluster,
    });
    const refusedOf = (account: string): ClusterRequest[] =>
      volumes.ofAccount(account).flatMap((volume) => (volume.status.refusal ? requestFor(volume) : []));
    const attachedIn = (clusterId: string): ClusterRequest[] =>
      volumes.ofCluster(clusterId).flatMap((volume) => (volume.spec.attachment ? requestFor(volume) : []));
    hosting.controller({
      name: 'volumes',
      for: watch(volumes.informer, requestFor),
      watches: [
        watch(volumes.informer, ({ spec }, { deleted }) => deleted && refusedOf(spec.account)),
        watch(accounts.informer, ({ spec }) => refusedOf(spec.did)),
        watch(hosting.nodeClaims, ({ spec }) => attachedIn(spec.cluster.id)),
        watch(servers.runner, requestByName),
        atStart(() => servers.runner.ids().map(requestByName)),
      ],
      reconcile: (name) => this.reconcile(name),
    });
  }

  private async reconcile(name: string): Promise<Requeue> {
    const [cached] = this.byName(name);
    if (!cached) return this.stopServer(name);
    const cluster = await this.hosting.confirmCluster(cached.spec.cluster);
    const isLeased = leasedUntil(cached) > this.clock.now() && cluster !== undefined && !isDeleting(cluster);
    // A deleted Volume is not erased until a backup that is reading it has finished.
    if (isDeleting(cached) && !isLeased) return this.erase(cached);
    // With its cluster gone, a Volume that was never used is deleted. One with data is kept, since nobody deleted it.
    if (!cluster && !cached.status.created)
      return void (await this.hosting.api.delete(Volumes, cached.metadata));

    const volume = await this.grantSize(cached);
    const isNeeded = isLeased || this.volumes.attachmentOf(volume) !== undefined;
    if (cluster && isNeeded && volume.status.capacity !== undefined) return this.serve(cluster, volume);
    await this.stopServing(volume);
    // Retry a refused size, since the hosting cluster may allow it later.
    return volume.status.refusal ? { at: this.clock.now() + REFUSAL_RETRY_MS } : undefined;
  }

  private grantSize(volume: Volume): Promise<Volume> {
    const { spec, status } = volume;
    if (spec.size <= (status.capacity ?? 0))
      return this.writeStatus(volume, { ...status, refusal: undefined });
    return this.quotaMutex.run(spec.account, async () => {
      const quota = this.accounts.quotasOf(spec.account).volumes;
      const refusal =
        whyRefused(volume, quota, this.volumes.ofAccount(spec.account)) ??
        (status.capacity === undefined ? undefined : await this.disks.enlarge(volume));
      const capacity = refusal ? status.capacity : spec.size;
      return this.writeStatus(volume, { ...status, refusal, capacity });
    });
  }

  private async serve(cluster: Cluster, volume: Volume): Promise<Requeue> {
    const { metadata, status } = volume;
    const later = { at: this.clock.now() + REPORT_EVERY_MS };
    const { runner } = this.servers;
    let cause = 'it has no address yet';
    try {
      const hasDisk =
        runner.stateOf(metadata.name)?.running ||
        (await this.disks.provide(volume, mayCreateDisk(volume, this.clock.now())));
      if (!hasDisk) return (await this.writeStatus(volume, { ...status, problem: DISK_MISSING }), later);
      await this.servers.run(cluster, volume);
      const address = runner.stateOf(metadata.name)?.address;
      if (address) {
        const report = await this.configureServer(volume, address);
        this.silentSince.delete(metadata.name);
        this.metrics.observe(metadata.name, report);
        return this.writeStatus(volume, statusWhileServed(volume, address, report)).then(() => later);
      }
    } catch (error) {
      cause = messageOf(error);
    }
    const since = this.silentSince.get(metadata.name) ?? this.clock.now();
    this.silentSince.set(metadata.name, since);
    if (this.clock.now() - since < SERVER_TIMEOUT_MS) return { at: this.clock.now() + STARTING_POLL_MS };
    this.log.warn({ volume: metadata.name, error: cause }, "A volume's server does not answer");
    const state = runner.stateOf(metadata.name);
    const why = failureOf("The volume's server", state?.running ? undefined : state);
    const message = `${why ?? "The volume's server does not answer. The control-plane service's log has the cause."} Reads and writes wait.`;
    await this.writeStatus(volume, { ...status, problem: { reason: 'ServerFailing', message } });
    return later;
  }

  /** Updates the status first, which fails if the Volume has changed, so that no new transfer goes to a stopping server. */
  private async stopServing(volume: Volume): Promise<void> {
    const { name } = volume.metadata;
    const address = this.servers.runner.stateOf(name)?.address;
    const last = address && (await this.configureServer(volume, address).catch(() => undefined));
    const { metadata, spec } = await this.writeStatus(volume, statusWhileStopped(volume, last));
    await this.stopServer(name);
    if (Object.keys(spec.transfers ?? {}).length === 0) return;
    const expired = { metadata: { resourceVersion: metadata.resourceVersion }, spec: { transfers: null } };
    await this.hosting.api.patch(Volumes, metadata, expired);
  }

  private async configureServer(volume: Volume, address: HostPort): Promise<ServerReport> {
    const { metadata, status } = volume;
    const attachment = this.volumes.attachmentOf(volume)?.id;
    const order: ServerOrder = {
      generation: metadata.generation,
      size: status.capacity ?? 0,
      create: !status.created && attachment !== undefined,
      attachment,
    };
    const client = await this.servers.clients.ofVolume(volume, address);
    checkFence();
    return client.order(order);
  }

  private async erase(volume: Volume): Promise<undefined> {
    await this.stopServer(volume.metadata.name);
    await this.disks.erase(volume);
    await removeFinalizer(this.hosting.api, Volumes, volume);
    this.log.info({ cluster: volume.spec.cluster.id, volume: volume.metadata.name }, 'A volume was erased');
  }

  private async stopServer(name: string): Promise<undefined> {
    checkFence();
    this.silentSince.delete(name);
    this.metrics.observe(name, undefined);
    await this.servers.stop(name);
  }

  private async writeStatus(volume: Volume, status: VolumeStatus): Promise<Volume> {
    if (isUnchanged(volume.status, status)) return volume;
    return this.volumes.informer.observe(
      await this.hosting.api.replace(Volumes, { ...volume, status }, 'status'),
    );
  }
}
