import { Clock } from '@ebbtide/clock';
import { atStart, watch, type Requeue } from '@ebbtide/controller-kit';
import {
  applyStatus,
  conditionOf,
  Hosting,
  isUnchanged,
  requestFor,
  Tenants,
  withTransitionTime,
  type ClusterRequest,
  type Tenant,
} from '@ebbtide/hosting';
import { hasVault, isDeleting, messageOf, refOf, type Cluster } from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import { ESO, ESO_READY, VAULT_READY, vaultCondition, type ConditionState } from '../conditions';
import { Confinement } from '../eso/confinement';
import { ExternalSecrets, type Outcome } from '../eso/external-secrets';
import { SecretsSettings } from '../settings';
import { Mounts } from '../vault/mounts';
import { Vault } from '../vault/vault';

/** After a wake, leave the API server to the requests that caused it and to the starting controllers. */
const WAKE_DELAY_MS = 1_500;
/** Limits the rate of reconciles, since a controller in the tenant may undo each repair at once. */
const MIN_INTERVAL_MS = 250;
const RETRY_MS = 3_000;

/**
 * Sets up and removes each cluster's vault mount and External Secrets Operator (ESO), and reports both as conditions.
 */
@Injectable()
export class SecretsReconciler {
  private readonly notBefore = new WeakMap<Tenant, number>();

  constructor(
    private readonly settings: SecretsSettings,
    private readonly hosting: Hosting,
    private readonly tenants: Tenants,
    private readonly vault: Vault,
    private readonly mounts: Mounts,
    private readonly eso: ExternalSecrets,
    private readonly confinement: Confinement,
    private readonly clock: Clock,
  ) {
    const requestOf = (cluster: Cluster): ClusterRequest => requestFor(refOf(cluster));
    const requestById = (id: string): ClusterRequest | undefined => {
      const cluster = hosting.cluster(id);
      return cluster && requestOf(cluster);
    };
    const runningOrDeleting = (): ClusterRequest[] =>
      hosting.clusters
        .list()
        .filter((cluster) => cluster.status.instance ?? isDeleting(cluster))
        .map(requestOf);
    hosting.controller({
      name: 'secrets',
      for: watch(hosting.clusters, (cluster, { deleted }) => {
        // This is not left to the reconcile, which may be waiting for the vault.
        eso.stop(cluster.spec.id, deleted ? undefined : cluster.status.instance?.id);
        if (deleted) mounts.invalidate(cluster.spec.id);
        return !deleted && requestOf(cluster);
      }),
      watches: [
        tenants.inEach((tenant) => {
          this.notBefore.set(tenant, clock.now() + WAKE_DELAY_MS);
          return atStart(() => requestById(tenant.clusterId));
        }),
        watch(eso, requestById),
        watch(vault, runningOrDeleting),
        watch(confinement, runningOrDeleting),
      ],
      reconcile: (id) => this.reconcile(id),
    });
  }

  private async reconcile(id: string): Promise<Requeue> {
    const cluster = this.hosting.cluster(id);
    if (!cluster) return;
    if (isDeleting(cluster)) return void (await this.erase(cluster));
    const mode = cluster.spec.externalSecrets ?? this.settings.esoDefault;
    if (mode !== 'on' && !hasVault(cluster) && !conditionOf(cluster, ESO_READY)) return;

    const tenant = this.tenantOf(cluster);
    const at = (tenant && this.notBefore.get(tenant)) ?? 0;
    if (this.clock.now() < at) return { at };
    const vault =
      tenant && (hasVault(cluster) || mode === 'on') ? await this.ensureMount(cluster) : undefined;
    const wanted = mode === 'on' || (mode === 'auto' && hasVault(cluster));
    const { condition, requeueAt } = await (wanted
      ? this.ensureEso(cluster, vault, mode === 'on')
      : this.removeEso(cluster));
    await this.report(cluster, vault, condition);
    if (tenant) this.notBefore.set(tenant, this.clock.now() + MIN_INTERVAL_MS);
    const next = vault?.status === 'False' ? this.clock.now() + RETRY_MS : requeueAt;
    return next === undefined ? undefined : { at: next };
  }

  private tenantOf({ spec }: Cluster): Tenant | undefined {
    const tenant = this.tenants.get(spec.id);
    return tenant?.instanceId === this.hosting.cluster(spec.id)?.status.instance?.id ? tenant : undefined;
  }

  private async ensureMount(cluster: Cluster): Promise<ConditionState> {
    const problem =
      this.vault.health.problem ?? (await this.mounts.ensure(cluster).then(() => undefined, messageOf));
    return vaultCondition({ problem });
  }

  private async ensureEso(
    cluster: Cluster,
    vault: ConditionState | undefined,
    takeOver: boolean,
  ): Promise<Outcome> {
    if (!this.settings.esoBundle) return { condition: ESO.notConfigured };
    if (this.confinement.state === 'unconfined') {
      await this.eso.halt(cluster.spec.id);
      return { condition: ESO.unconfined };
    }
    // An ESO that an earlier leader started keeps running meanwhile.
    if (this.confinement.state === 'unknown')
      return { condition: this.tenantOf(cluster) ? ESO.confinementUnknown : ESO.notRunning };
    // Write the condition before installing anything, so that switching ESO off later knows to uninstall it.
    if (isEsoAbsent(cluster) && this.tenantOf(cluster)) await this.report(cluster, vault, ESO.starting);
    const tenant = this.tenantOf(cluster);
    return tenant ? this.eso.run(tenant, takeOver) : { condition: ESO.notRunning };
  }

  private async removeEso(cluster: Cluster): Promise<Outcome> {
    if (isEsoAbsent(cluster)) return { condition: ESO.switchedOff };
    const tenant = this.tenantOf(cluster);
    if (tenant) await this.eso.remove(tenant);
    return { condition: tenant ? ESO.switchedOff : ESO.switchingOff };
  }

  private async erase(cluster: Cluster): Promise<void> {
    this.eso.stop(cluster.spec.id);
    if (!hasVault(cluster)) return;
    const { problem } = this.vault.health;
    if (problem === undefined) return this.mounts.erase(cluster);
    const message = `${problem} The cluster's deletion will finish once the vault is available and its secrets are erased.`;
    await this.report(cluster, { ...vaultCondition({ problem }), message }, ESO.notRunning);
  }

  /** A cluster that is not running gets no vault condition, or an outage would cause a write for every cluster. */
  private async report(
    { spec }: Cluster,
    vault: ConditionState | undefined,
    eso: ConditionState,
  ): Promise<void> {
    const cluster = this.hosting.cluster(spec.id);
    if (!cluster) return;
    const wanted = [vault && { type: VAULT_READY, ...vault }, { type: ESO_READY, ...eso }];
    const conditions = wanted.flatMap((condition) =>
      condition ? withTransitionTime(cluster, condition, this.clock) : [],
    );
    const present = [VAULT_READY, ESO_READY].flatMap((type) => conditionOf(cluster, type) ?? []);
    if (!isUnchanged(present, conditions))
      await applyStatus(this.hosting, cluster, 'secrets', { conditions });
  }
}

/** Whether ESO was never installed in the cluster, or has been uninstalled. */
function isEsoAbsent(cluster: Cluster): boolean {
  return [undefined, ESO.switchedOff.reason].includes(conditionOf(cluster, ESO_READY)?.reason);
}
