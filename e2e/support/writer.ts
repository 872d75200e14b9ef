import { setTimeout as sleep } from 'node:timers/promises';
import { ConfigMaps, KubeClient, type KubeAccess } from '@ebbtide/controller-kit';
import { messageOf, secretEntries, type GatewayClient } from '@ebbtide/sdk';
import { eventually } from './shell';

/** Somewhere to write numbers. */
interface Store {
  pauseMs: number;
  write(number: number): Promise<unknown>;
  read(): Promise<number[]>;
  close?(): void;
}

/** Fewer than one secret may have. */
const KEYS_PER_SECRET = 100;

/** A client that keeps writing, and remembers which writes were acknowledged. */
export class Writer {
  readonly acknowledged: number[] = [];
  readonly failures: string[] = [];
  private readonly done;
  private stopped = false;

  private constructor(private readonly store: Store) {
    this.done = this.write();
  }

  static ofConfigMaps(access: KubeAccess) {
    const api = new KubeClient(access);
    const [namespace, prefix] = ['default', 'write-'];
    return new Writer({
      pauseMs: 100,
      write: (number) => api.create(ConfigMaps, { metadata: { namespace, name: prefix + number } }),
      read: async () =>
        (await api.list(ConfigMaps, { namespace })).items
          .filter(({ metadata }) => metadata!.name!.startsWith(prefix))
          .map(({ metadata }) => Number(metadata!.name!.slice(prefix.length))),
      close: () => api.close(),
    });
  }

  /** Writes to the cluster's part of the vault. */
  static ofSecrets(api: GatewayClient, cluster: string) {
    const folder = 'writes/';
    return new Writer({
      pauseMs: 300,
      write: (number) =>
        api.setSecret(cluster, {
          path: folder + Math.floor(number / KEYS_PER_SECRET),
          entries: secretEntries([[String(number), 'written']]),
        }),
      read: async () => {
        const written = (await api.listSecrets(cluster)).filter(({ path }) => path.startsWith(folder));
        const secrets = await Promise.all(written.map(({ path }) => api.getSecret(cluster, { path })));
        return secrets.flatMap(({ entries }) => entries.map(({ key }) => Number(key)));
      },
    });
  }

  /** Waits until a few more writes have been acknowledged. */
  untilAcknowledged() {
    const wanted = this.acknowledged.length + 3;
    return eventually(() => {
      if (this.acknowledged.length < wanted)
        throw new Error(`No more writes are acknowledged. The last failure was: ${this.failures.at(-1)}`);
    });
  }

  /** Stops, and returns the acknowledged writes that are not stored. */
  async missing() {
    this.stopped = true;
    await this.done;
    const stored = new Set(await eventually(() => this.store.read()).finally(() => this.store.close?.()));
    return this.acknowledged.filter((number) => !stored.has(number));
  }

  private async write() {
    for (let number = 0; !this.stopped; number++) {
      await this.store.write(number).then(
        () => this.acknowledged.push(number),
        (error) => this.failures.push(messageOf(error)),
      );
      await sleep(this.store.pauseMs);
    }
  }
}
