import { setTimeout as sleep } from 'node:timers/promises';
import { ConfigMaps, KubeClient } from '@ebbtide/controller-kit';
import type { KubeAccess } from '@ebbtide/controller-kit';

const PAUSE_MS = 100;

/** A client that keeps writing to a cluster, and remembers which writes were acknowledged. */
export class Writer {
  readonly acknowledged: string[] = [];
  readonly failures: string[] = [];
  private readonly api;
  private readonly done;
  private stopped = false;

  constructor(access: KubeAccess) {
    this.api = new KubeClient(access);
    this.done = this.write();
  }

  /** Stops, and returns the acknowledged writes that the cluster does not have. */
  async missing() {
    this.stopped = true;
    await this.done;
    const { items } = await this.api
      .list(ConfigMaps, { namespace: 'default' })
      .finally(() => this.api.close());
    const stored = new Set(items.map(({ metadata }) => metadata!.name));
    return this.acknowledged.filter((name) => !stored.has(name));
  }

  private async write() {
    for (let number = 0; !this.stopped; number++) {
      const name = `write-${number}`;
      await this.api.create(ConfigMaps, { metadata: { namespace: 'default', name } }).then(
        () => this.acknowledged.push(name),
        (error) => this.failures.push(error.message),
      );
      await sleep(PAUSE_MS);
    }
  }
}
