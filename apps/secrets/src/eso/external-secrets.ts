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
import { EsoProgramReconciler, type Operator } from './eso-program.reconciler';
import { Installer, uninstall } from './installer';
import { readiness, type EsoObject } from './kinds';
import type { Inputs } from './objects';
import { RefreshReconciler } from './refresh.reconciler';
import { StoredVersions } from './stored-versions';

const RETRY_MS = 3_000;

interface Running {
  tenant: Tenant;
  installer: Installer;
  operator: Operator;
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
    private readonly operators: EsoProgramReconciler,
    private readonly clock: Clock,
    store: SecretStore,
  ) {
    this.bundle = new Bundle(settings);
    store.onWrite((id, path) => this.running.get(id)?.refresher?.written(path));
  }

  onChange(handler: (clusterId: string) => void): void {
    this.changed = handler;
  }

  /** With `takeOver`, CRDs that someone else installed are replaced by ours. */
  async run(tenant: Tenant, takeOver: boolean): Promise<Outcome> {
    const running = this.runningIn(tenant);
    const { installer, operator } = running;
    let problem: ConditionState | undefined;
    try {
      const crds = await this.bundle.crds();
      if (!takeOver && !installer.token && (await installer.hasForeignCrds(crds)))
        return { condition: ESO.foreign };
      await installer.install(crds, {
        ...this.inputsOf(tenant),
        namesRole: crds.some((crd) => crd.namesRole),
      });
    } catch (error) {
      problem = notReady('InstallFailed', `ESO could not be installed or repaired: ${messageOf(error)}`);
    }
    if (installer.token)
      await operator.run(installer.token).catch((error: unknown) => {
        this.log.warn({ cluster: tenant.clusterId, error: messageOf(error) }, 'ESO could not be started');
        problem ??= notReady('OperatorFailing', "ESO could not be started. The service's log has the cause.");
      });
    if (this.running.get(tenant.clusterId) !== running) return { condition: ESO.notRunning };
    if (installer.token) {
      const mount = (): Mount => new Mount(this.vault.client, tenant.clusterId);
      running.refresher ??= new RefreshReconciler(
        tenant.api,
        new StoredVersions(mount),
        this.log,
        this.clock,
      );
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
    for (const part of [running.operator, running.installer, running.refresher]) part?.stop();
  }

  /** Like `stop`, but also stops the program. ESO's objects stay in the tenant. */
  halt(clusterId: string): Promise<void> {
    this.stop(clusterId);
    return this.operators.stopProgram(clusterId);
  }

  async remove(tenant: Tenant): Promise<void> {
    await this.halt(tenant.clusterId);
    return uninstall(tenant.api, this.inputsOf(tenant));
  }

  private runningIn(tenant: Tenant): Running {
    const { clusterId, api } = tenant;
    this.stop(clusterId, tenant.instanceId);
    const changed = (): void => this.changed(clusterId);
    const running = this.running.get(clusterId) ?? {
      tenant,
      installer: new Installer(
        api,
        (key) => this.authority.certify(clusterId, key),
        this.log,
        this.clock,
        changed,
      ),
      operator: this.operators.operatorFor(tenant, changed),
    };
    this.running.set(clusterId, running);
    return running;
  }

  private inputsOf({ clusterId }: Tenant): Omit<Inputs, 'client'> {
    const { esoNamespace: namespace, vaultUrl: url } = this.settings;
    return { clusterId, namespace, vault: { url, ca: this.vault.ca, upSince: this.vault.health.upSince } };
  }

  private conditionOf({ installer, operator }: Running): ConditionState {
    const store = readiness(installer.store);
    if (operator.failure) return notReady('OperatorFailing', operator.failure);
    if (this.vault.health.problem !== undefined) return vaultCondition(this.vault.health);
    if (store.status === 'False')
      return notReady(
        'StoreNotReady',
        'ESO does not accept the store. `kubectl describe clustersecretstore ebbtide` says why.',
      );
    return operator.isWorking && store.status === 'True' ? ESO.ready : ESO.starting;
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
