import { Clock } from '@ebbtide/clock';
import type { Tenant } from '@ebbtide/hosting';
import { messageOf } from '@ebbtide/sdk';
import { Log } from '@ebbtide/service';
import { Injectable } from '@nestjs/common';
import { ESO, notReady, vaultCondition, type ConditionState } from '../conditions';
import { SecretsSettings } from '../settings';
import { Mount } from '../store/mount';
import { SecretStore } from '../store/secret-store';
import { ClientAuthority } from '../vault/client-authority';
import { Vault } from '../vault/vault';
import { Bundle } from './bundle';
import { EsoProgramReconciler } from './eso-program.reconciler';
import { Installer, uninstall } from './installer';
import { readiness, type EsoObject } from './kinds';
import type { Inputs } from './objects';
import { RefreshReconciler } from './refresh.reconciler';
import { StoredVersions } from './stored-versions';

const RETRY_MS = 3_000;

interface Running {
  tenant: Tenant;
  installer: Installer;
  refresher?: RefreshReconciler;
}

export interface Outcome {
  condition: ConditionState;
  requeueAt?: number;
}

/**
 * Manages the ESO of each running cluster: its objects in the tenant, its program, and its ExternalSecrets' refreshes.
 */
@Injectable()
export class ExternalSecrets {
  private readonly running = new Map<string, Running>();
  private readonly bundle: Bundle;
  private changed: (clusterId: string) => void = () => undefined;

  constructor(
    private readonly settings: SecretsSettings,
    private readonly vault: Vault,
    private readonly authority: ClientAuthority,
    private readonly log: Log,
    private readonly programs: EsoProgramReconciler,
    private readonly clock: Clock,
    store: SecretStore,
  ) {
    this.bundle = new Bundle(settings);
    programs.onChange((id) => this.running.has(id) && this.changed(id));
    store.onWrite((id, path) => this.running.get(id)?.refresher?.written(path));
  }

  onChange(handler: (clusterId: string) => void): void {
    this.changed = handler;
  }

  /** With `takeOver`, CRDs that someone else installed are replaced by ours. */
  async run(tenant: Tenant, takeOver: boolean): Promise<Outcome> {
    const running = this.runningIn(tenant);
    const { installer } = running;
    const isManaged = (): boolean => this.running.get(tenant.clusterId) === running;
    let problem: ConditionState | undefined;
    try {
      const crds = await this.bundle.crds();
      if (!takeOver && !installer.token && (await installer.hasForeignCrds(crds)))
        return { condition: ESO.foreign };
      const namesRole = crds.some((crd) => crd.namesRole);
      await installer.install(crds, { ...this.inputsOf(tenant), namesRole });
    } catch (error) {
      problem = notReady('InstallFailed', `ESO could not be installed or repaired: ${messageOf(error)}`);
    }
    if (installer.token)
      await this.programs.run(tenant, installer.token, isManaged).catch((error: unknown) => {
        this.log.warn({ cluster: tenant.clusterId, error: messageOf(error) }, 'ESO could not be started');
        problem ??= notReady(
          'OperatorFailing',
          "ESO could not be started. The secrets service's log has the cause.",
        );
      });
    if (!isManaged()) return { condition: ESO.notRunning };
    if (installer.token) {
      const versions = new StoredVersions(() => new Mount(this.vault.client, tenant.clusterId));
      running.refresher ??= new RefreshReconciler(tenant.api, versions, this.log, this.clock);
      running.refresher.serving(servingSince(this.vault.health.upSince, installer.store));
    }
    return problem
      ? { condition: problem, requeueAt: this.clock.now() + RETRY_MS }
      : { condition: this.conditionOf(running), requeueAt: installer.reissueAt };
  }

  /** Stops managing a cluster's ESO, unless it belongs to the control plane instance `unlessInstance`. */
  stop(clusterId: string, unlessInstance?: string): void {
    const running = this.running.get(clusterId);
    if (!running || running.tenant.instanceId === unlessInstance) return;
    this.running.delete(clusterId);
    running.installer.stop();
    running.refresher?.stop();
  }

  /** Like `stop`, but also stops the program. ESO's objects stay in the tenant. */
  halt(clusterId: string): Promise<void> {
    this.stop(clusterId);
    return this.programs.stopProgram(clusterId);
  }

  async remove(tenant: Tenant): Promise<void> {
    await this.halt(tenant.clusterId);
    return uninstall(tenant.api, this.inputsOf(tenant));
  }

  private runningIn(tenant: Tenant): Running {
    const { clusterId, api } = tenant;
    this.stop(clusterId, tenant.instanceId);
    const changed = (): void => this.changed(clusterId);
    const certify = (key: string): Promise<string> => this.authority.certify(clusterId, key);
    const running = this.running.get(clusterId) ?? {
      tenant,
      installer: new Installer(api, certify, this.log, this.clock, changed),
    };
    this.running.set(clusterId, running);
    return running;
  }

  private inputsOf({ clusterId }: Tenant): Inputs {
    const { esoNamespace: namespace, vaultUrl: url } = this.settings;
    return { clusterId, namespace, vault: { url, ca: this.vault.ca, upSince: this.vault.health.upSince } };
  }

  private conditionOf({ installer, tenant }: Running): ConditionState {
    const { isWorking, failure } = this.programs.statusOf(tenant);
    const store = readiness(installer.store);
    if (failure) return notReady('OperatorFailing', failure);
    if (this.vault.health.problem !== undefined) return vaultCondition(this.vault.health);
    if (store.status === 'False')
      return notReady(
        'StoreNotReady',
        'ESO does not accept the store. `kubectl describe clustersecretstore ebbtide` says why.',
      );
    return isWorking && store.status === 'True' ? ESO.ready : ESO.starting;
  }
}

/** Since when a sync can succeed. ESO refuses every sync while it considers the ClusterSecretStore not ready. */
export function servingSince(
  vaultUpSince: number | undefined,
  store: EsoObject | undefined,
): number | undefined {
  const { status, lastTransitionTime = '' } = readiness(store);
  return status === 'False'
    ? undefined
    : vaultUpSince && Math.max(vaultUpSince, Date.parse(lastTransitionTime) || 0);
}
