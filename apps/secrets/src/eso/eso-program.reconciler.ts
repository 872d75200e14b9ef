import { KeyedMutex } from '@ebbtide/concurrency';
import { atStart, watch } from '@ebbtide/controller-kit';
import { Hosting, type ClusterRequest, type Tenant } from '@ebbtide/hosting';
import { failureOf, type ProgramRunner } from '@ebbtide/programs';
import { isDeleting } from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import { SecretsSettings } from '../settings';
import { esoProgram, esoRunner } from './program';

/** Runs ESO beside each control plane that has one, and stops it when that control plane is gone. */
@Injectable()
export class EsoProgramReconciler {
  private readonly runner: ProgramRunner;
  private readonly mutex = new KeyedMutex();
  private changed: (clusterId: string) => void = () => undefined;

  constructor(
    private readonly settings: SecretsSettings,
    private readonly hosting: Hosting,
  ) {
    this.runner = esoRunner(settings, hosting);
    const requestOf = (id: string): ClusterRequest => ({ key: id, cluster: hosting.cluster(id)?.metadata });
    hosting.controller({
      name: 'eso-programs',
      for: watch(this.runner, (id) => {
        this.changed(id);
        return requestOf(id);
      }),
      watches: [
        atStart(() => this.runner.ids().map(requestOf)),
        watch(
          hosting.clusters,
          ({ metadata, spec }) => this.runner.stateOf(spec.id) && { key: spec.id, cluster: metadata },
        ),
      ],
      reconcile: (id) => this.mutex.run(id, () => this.stopIfLeftOver(id)),
    });
  }

  onChange(handler: (clusterId: string) => void): void {
    this.changed = handler;
  }

  /** Whether ESO is working, as far as can be seen from outside it, and why it is failing, if that is known. */
  statusOf({ clusterId, instanceId }: Tenant): { isWorking: boolean; failure: string | undefined } {
    const state = this.runner.stateOf(clusterId);
    // ESO calls the vault once it has read the ClusterSecretStore.
    const isWorking =
      state?.revision === instanceId && state.running && state.called?.has(this.settings.vaultUrl) !== false;
    return { isWorking, failure: isWorking ? state.obstacle : failureOf('ESO', state) };
  }

  /** Starts ESO unless it is running, or is no longer wanted once earlier calls have ended. It reloads a new token. */
  run(tenant: Tenant, token: string, isWanted: () => boolean): Promise<void> {
    return this.mutex.run(tenant.clusterId, async () => {
      const cluster = this.hosting.cluster(tenant.clusterId);
      if (isWanted() && cluster?.status.instance?.id === tenant.instanceId)
        await this.runner.run(tenant.clusterId, esoProgram(this.settings, cluster, tenant, token));
    });
  }

  /** Stops a cluster's ESO, even one that an earlier run of this service started. */
  stopProgram(clusterId: string): Promise<void> {
    return this.mutex.run(clusterId, () => this.runner.stop(clusterId));
  }

  private async stopIfLeftOver(id: string): Promise<undefined> {
    const cluster = this.hosting.cluster(id);
    const revision = this.runner.stateOf(id)?.revision;
    const isCurrent =
      revision !== undefined && cluster?.status.instance?.id === revision && !isDeleting(cluster);
    if (!isCurrent || !this.settings.esoBundle) await this.runner.stop(id);
  }
}
