import type { Requeue } from '@ebbtide/controller-kit';
import {
  applyStatus,
  conditionOf,
  Hosting,
  isUnchanged,
  Tenants,
  timed,
  type JoinedQueue,
  type Tenant,
} from '@ebbtide/hosting';
import { hasVault, isDeleting, messageOf, refOf, type Cluster } from '@ebbtide/sdk';
import type { OnLeading } from '@ebbtide/service';
import { Injectable } from '@nestjs/common';
import { ESO, ESO_READY, VAULT_READY, vaultVerdict, type Verdict } from './conditions';
import { Confinement } from './eso/confinement';
import { ExternalSecrets, type Outcome } from './eso/external-secrets';
import { SecretsSettings } from './settings';
import { Mounts } from './vault/mounts';
import { Vault } from './vault/vault';

/** After a wake, the requests that caused it and the controllers' start go first. */
const WAKE_DELAY_MS = 1_500;
/** Something in the tenant may undo each repair at once. */
const PASS_GAP_MS = 250;
const RETRY_MS = 3_000;

/** Gives each cluster its mount and its ESO when it needs them, takes them away, and reports on both. */
@Injectable()
export class Reconciler implements OnLeading {
  private readonly queue: JoinedQueue;
  private readonly notBefore = new WeakMap<Tenant, number>();

  constructor(
    private readonly settings: SecretsSettings,
    private readonly hosting: Hosting,
    private readonly tenants: Tenants,
    private readonly vault: Vault,
    private readonly mounts: Mounts,
    private readonly eso: ExternalSecrets,
    private readonly confinement: Confinement,
  ) {
    this.queue = hosting.queue('secrets', (id) => this.pass(id));
  }

  onLeading(): void {
    const { hosting } = this;
    const add = (cluster: Cluster | undefined): void => cluster && this.queue.addCluster(refOf(cluster));
    hosting.clusters.onChange((cluster, { deleted }) => {
      // Here, since a pass may be waiting for the vault.
      this.eso.stop(cluster.spec.id, deleted ? undefined : cluster.status.instance?.id);
      if (deleted) this.mounts.doubt(cluster.spec.id);
      else add(cluster);
    });
    this.tenants.onConnect((tenant) => {
      this.notBefore.set(tenant, Date.now() + WAKE_DELAY_MS);
      add(hosting.cluster(tenant.clusterId));
    });
    this.eso.onChange((id) => add(hosting.cluster(id)));
    const addActive = (): void => {
      for (const cluster of hosting.clusters.list())
        if (cluster.status.instance || isDeleting(cluster)) add(cluster);
    };
    this.vault.onChange(addActive);
    this.confinement.onChange(addActive);
  }

  private async pass(id: string): Promise<Requeue> {
    const cluster = this.hosting.cluster(id);
    if (!cluster) return;
    if (isDeleting(cluster)) return void (await this.erase(cluster));
    const mode = cluster.spec.externalSecrets ?? this.settings.esoDefault;
    if (mode !== 'on' && !hasVault(cluster) && !conditionOf(cluster, ESO_READY)) return;

    const tenant = this.tenantOf(cluster);
    const at = (tenant && this.notBefore.get(tenant)) ?? 0;
    if (Date.now() < at) return { at };
    const vault = tenant && (hasVault(cluster) || mode === 'on') ? await this.keepMount(cluster) : undefined;
    const wanted = mode === 'on' || (mode === 'auto' && hasVault(cluster));
    const { verdict, againAt } = await (wanted
      ? this.keepEso(cluster, vault, mode === 'on')
      : this.dropEso(cluster));
    await this.report(cluster, vault, verdict);
    if (tenant) this.notBefore.set(tenant, Date.now() + PASS_GAP_MS);
    const next = vault?.status === 'False' ? Date.now() + RETRY_MS : againAt;
    return next === undefined ? undefined : { at: next };
  }

  private tenantOf({ spec }: Cluster): Tenant | undefined {
    const tenant = this.tenants.get(spec.id);
    return tenant?.instanceId === this.hosting.cluster(spec.id)?.status.instance?.id ? tenant : undefined;
  }

  private async keepMount(cluster: Cluster): Promise<Verdict> {
    const problem =
      this.vault.health.problem ?? (await this.mounts.ensure(cluster).then(() => undefined, messageOf));
    return vaultVerdict({ problem });
  }

  private async keepEso(cluster: Cluster, vault: Verdict | undefined, takeOver: boolean): Promise<Outcome> {
    if (!this.settings.esoBundle) return { verdict: ESO.notConfigured };
    if (this.confinement.state === 'unconfined') {
      await this.eso.halt(cluster.spec.id);
      return { verdict: ESO.unconfined };
    }
    // One that an earlier leader started runs on meanwhile.
    if (this.confinement.state === 'unknown')
      return { verdict: this.tenantOf(cluster) ? ESO.confinementUnknown : ESO.notRunning };
    // On record before anything is installed, so that switching it off knows of it.
    const reason = conditionOf(cluster, ESO_READY)?.reason ?? ESO.switchedOff.reason;
    if (reason === ESO.switchedOff.reason && this.tenantOf(cluster))
      await this.report(cluster, vault, ESO.starting);
    const tenant = this.tenantOf(cluster);
    return tenant ? this.eso.run(tenant, takeOver) : { verdict: ESO.notRunning };
  }

  private async dropEso(cluster: Cluster): Promise<Outcome> {
    const reason = conditionOf(cluster, ESO_READY)?.reason ?? ESO.switchedOff.reason;
    if (reason === ESO.switchedOff.reason) return { verdict: ESO.switchedOff };
    const tenant = this.tenantOf(cluster);
    if (tenant) await this.eso.remove(tenant);
    return { verdict: tenant ? ESO.switchedOff : ESO.switchingOff };
  }

  private async erase(cluster: Cluster): Promise<void> {
    this.eso.stop(cluster.spec.id);
    if (!hasVault(cluster)) return;
    const { problem } = this.vault.health;
    if (problem === undefined) return this.mounts.erase(cluster);
    const message = `${problem} The cluster's secrets are erased, and its deletion ends, when it serves again.`;
    await this.report(cluster, { ...vaultVerdict({ problem }), message }, ESO.notRunning);
  }

  /** Nothing is said of the vault for a cluster that does not run: an outage would be a write for each. */
  private async report({ spec }: Cluster, vault: Verdict | undefined, eso: Verdict): Promise<void> {
    const cluster = this.hosting.cluster(spec.id);
    if (!cluster) return;
    const wanted = [vault && { type: VAULT_READY, ...vault }, { type: ESO_READY, ...eso }];
    const conditions = wanted.flatMap((condition) => (condition ? timed(cluster, condition) : []));
    const present = [VAULT_READY, ESO_READY].flatMap((type) => conditionOf(cluster, type) ?? []);
    if (!isUnchanged(present, conditions))
      await applyStatus(this.hosting, cluster, 'secrets', { conditions });
  }
}
