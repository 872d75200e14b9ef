import { OwnedClusters, withoutManagedFields, Versions } from '@ebbtide/clusters';
import { Hosting, keepAwake } from '@ebbtide/hosting';
import {
  ANNOTATIONS,
  Bus,
  idleAfterMsOf,
  isHibernating,
  refOf,
  nextVersion,
  versionOf,
  type Cluster,
  type ClusterUpdate,
  type NarrowToken,
  type UpgradeRequest,
} from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import { patchOf, type PatchTerms } from './cluster-patch';

const WAKE_MS = 5_000;

/** Writes a tenant's changes to a Cluster's spec. The control-plane service then reconciles them. */
@Injectable()
export class ClusterUpdates {
  constructor(
    private readonly clusters: OwnedClusters,
    private readonly versions: Versions,
    private readonly hosting: Hosting,
    private readonly bus: Bus,
  ) {}

  update(account: string, name: string, update: ClusterUpdate, token?: NarrowToken): Promise<Cluster> {
    return this.updateWith(account, name, token, () => update);
  }

  /** Makes the update that `updateFor` returns for the cluster as it is at the moment of the write, if any. */
  async updateWith(
    account: string,
    name: string,
    token: NarrowToken | undefined,
    updateFor: (present: Cluster) => ClusterUpdate | undefined,
  ): Promise<Cluster> {
    let update: ClusterUpdate | undefined;
    const cluster = await this.clusters.patch(account, name, (present) => {
      update = updateFor(present);
      return update && patchOf(present, update, this.termsFor(token));
    });
    if (!update) return cluster;
    return this.wakeIfNeeded(update.version ? await this.retryUpgrade(cluster) : cluster, update);
  }

  termsFor(token: NarrowToken | undefined): PatchTerms {
    return { token, now: this.hosting.clock.now(), offeredVersions: this.versions.offered() };
  }

  private async wakeIfNeeded(
    cluster: Cluster,
    { running, idleAfter, spare, operatorKinds }: ClusterUpdate,
  ): Promise<Cluster> {
    // These settings can require nodes, and the scaler only looks at clusters that are awake.
    const endsHibernation =
      idleAfter !== undefined && idleAfterMsOf(cluster) === Infinity && isHibernating(cluster);
    const wakes = running ?? (cluster.spec.running && (spare ?? operatorKinds ?? endsHibernation));
    const detail = running ? 'It was switched on.' : 'Its settings were changed.';
    return wakes
      ? withoutManagedFields(
          await keepAwake(this.hosting, cluster, this.hosting.clock.now() + WAKE_MS, {
            cause: 'Owner',
            detail,
          }),
        )
      : cluster;
  }

  async upgrade(account: string, name: string, { version }: UpgradeRequest): Promise<Cluster> {
    version ??= nextVersion(versionOf(await this.clusters.get(account, name)));
    return this.update(account, name, { version });
  }

  async hibernate(account: string, name: string): Promise<Cluster> {
    this.clusters.requireWritable();
    await this.bus.send('ebb.v1.scaler.hibernate', {
      cluster: refOf(await this.clusters.get(account, name)),
    });
    // The cache is updated, so that the caller's next request through this replica wakes the cluster.
    return this.hosting.clusters.observe(await this.clusters.get(account, name));
  }

  requestBackup(account: string, name: string): Promise<Cluster> {
    const annotations = { [ANNOTATIONS.backupRequestedAt]: this.hosting.clock.timestamp() };
    return this.clusters.patch(account, name, () => ({ metadata: { annotations } }));
  }

  /** Does nothing if a rotation is already in progress. */
  rotateCa(account: string, name: string): Promise<Cluster> {
    return this.clusters.change(account, name, ({ spec, status }) => {
      const done = status.caGeneration ?? 0;
      return (spec.caGeneration ?? 0) > done ? undefined : { caGeneration: done + 1 };
    });
  }

  private retryUpgrade({ spec, metadata }: Cluster): Promise<Cluster> {
    const forget = ({ status: { upgrade } }: Cluster): object | undefined =>
      upgrade?.step === 'Failed' && upgrade.to === spec.version ? { upgrade: null } : undefined;
    return this.clusters.change(spec.account, metadata.name, forget, 'status');
  }
}
