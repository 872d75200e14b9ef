import { KeyedMutex } from '@ebbtide/concurrency';
import { Hosting, type JoinedQueue, type Tenant } from '@ebbtide/hosting';
import { failureOf, type ProgramRunner, type ProgramState } from '@ebbtide/programs';
import { isDeleting } from '@ebbtide/sdk';
import type { OnLeading } from '@ebbtide/service';
import { Injectable } from '@nestjs/common';
import { SecretsSettings } from '../settings';
import { esoProgram, esoRunner } from './program';

/** One cluster's ESO, kept running. It can reach its API server and the vault. */
export interface Operator {
  /** Whether it runs, as far as can be told from outside. */
  readonly isWorking: boolean;
  /** Why it does not, until it works again. */
  readonly failure: string | undefined;
  /** Starts it unless it has been started. ESO reads a new token by itself. */
  run(token: string): Promise<void>;
  /** Its program ends when its control plane does, or by `stopInherited`. */
  stop(): void;
}

/** Runs ESO beside each control plane that has one, and stops it when that control plane is gone. */
@Injectable()
export class Operators implements OnLeading {
  private readonly runner: ProgramRunner;
  private readonly leftovers: JoinedQueue;
  private readonly handlers = new Map<string, () => void>();
  private readonly turns = new KeyedMutex();

  constructor(
    private readonly settings: SecretsSettings,
    private readonly hosting: Hosting,
  ) {
    this.runner = esoRunner(settings, hosting);
    this.leftovers = hosting.queue('eso-programs', (id) => this.turns.run(id, () => this.stopIfLeftOver(id)));
  }

  onLeading(): void {
    const { hosting, runner, leftovers } = this;
    const check = (id: string): void => leftovers.add(id, hosting.cluster(id)?.metadata);
    runner.ids().forEach(check);
    hosting.clusters.onChange(
      ({ metadata, spec }) => runner.stateOf(spec.id) && leftovers.add(spec.id, metadata),
    );
    runner.onChange((id) => {
      check(id);
      this.handlers.get(id)?.();
    });
  }

  operatorFor(tenant: Tenant, onChange: () => void): Operator {
    const { settings, runner } = this;
    const id = tenant.clusterId;
    // It calls the vault when it has read the store.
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
        this.turns.run(id, async () => {
          const cluster = this.hosting.cluster(id);
          if (this.handlers.get(id) === onChange && cluster?.status.instance?.id === tenant.instanceId)
            await runner.run(id, esoProgram(settings, cluster, tenant, token));
        }),
      stop: () => this.handlers.get(id) === onChange && this.handlers.delete(id),
    };
  }

  /** Stops one that outlives its `Operator`, whichever run of the service started it. */
  stopInherited(clusterId: string): Promise<void> {
    return this.turns.run(clusterId, () => this.runner.stop(clusterId));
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
