import { KeyedMutex } from '@ebbtide/concurrency';
import { atStart, watch } from '@ebbtide/controller-kit';
import { Hosting, type ClusterRequest, type Tenant } from '@ebbtide/hosting';
import { failureOf, type ProgramRunner, type ProgramState } from '@ebbtide/programs';
import { isDeleting } from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import { SecretsSettings } from '../settings';
import { esoProgram, esoRunner } from './program';

/** A handle on one cluster's ESO program, which can reach only its API server and the vault. */
export interface Operator {
  /** Whether ESO is working, as far as can be seen from outside it. */
  readonly isWorking: boolean;
  /** Why ESO is not working, if that is known. */
  readonly failure: string | undefined;
  /** Starts ESO unless it is running. A running ESO picks up a new token by itself. */
  run(token: string): Promise<void>;
  /** Releases this handle. The program itself stops with its control plane, or by `stopProgram`. */
  stop(): void;
}

/** Runs ESO beside each control plane that has one, and stops it when that control plane is gone. */
@Injectable()
export class EsoProgramReconciler {
  private readonly runner: ProgramRunner;
  private readonly handlers = new Map<string, () => void>();
  private readonly mutex = new KeyedMutex();

  constructor(
    private readonly settings: SecretsSettings,
    private readonly hosting: Hosting,
  ) {
    this.runner = esoRunner(settings, hosting);
    const requestOf = (id: string): ClusterRequest => ({ key: id, cluster: hosting.cluster(id)?.metadata });
    hosting.controller({
      name: 'eso-programs',
      for: watch(this.runner, (id) => {
        this.handlers.get(id)?.();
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

  operatorFor(tenant: Tenant, onChange: () => void): Operator {
    const { settings, runner } = this;
    const id = tenant.clusterId;
    // ESO calls the vault once it has read the ClusterSecretStore.
    const works = (state: ProgramState | undefined): boolean =>
      state?.revision === tenant.instanceId &&
      state.running &&
      state.called?.has(settings.vaultUrl) !== false;
    this.handlers.set(id, onChange);
    return {
      get isWorking() {
        return works(runner.stateOf(id));
      },
      get failure() {
        const state = runner.stateOf(id);
        return works(state) ? state?.obstacle : failureOf('ESO', state);
      },
      run: (token) =>
        this.mutex.run(id, async () => {
          const cluster = this.hosting.cluster(id);
          if (this.handlers.get(id) === onChange && cluster?.status.instance?.id === tenant.instanceId)
            await runner.run(id, esoProgram(settings, cluster, tenant, token));
        }),
      stop: () => this.handlers.get(id) === onChange && this.handlers.delete(id),
    };
  }

  /** Stops a cluster's ESO, even one that an earlier run of this service started. */
  stopProgram(clusterId: string): Promise<void> {
    return this.mutex.run(clusterId, () => this.runner.stop(clusterId));
  }

  private async stopIfLeftOver(id: string): Promise<undefined> {
    const cluster = this.hosting.cluster(id);
    const revision = this.runner.stateOf(id)?.revision;
    const isWanted =
      this.settings.esoBundle &&
      cluster &&
      !isDeleting(cluster) &&
      revision !== undefined &&
      cluster.status.instance?.id === revision;
    if (!isWanted) await this.runner.stop(id);
  }
}
