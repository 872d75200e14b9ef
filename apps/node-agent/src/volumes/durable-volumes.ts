import { rmdirSync } from 'node:fs';
import { KeyedMutex } from '@ebbtide/concurrency';
import { WorkQueue } from '@ebbtide/controller-kit';
import { hasCode, listFolder } from '@ebbtide/files';
import type { NodeSetup } from '@ebbtide/node-bundle';
import { DURABLE } from '@ebbtide/sdk';
import { log } from '../log';
import type { OwnNode } from '../own-node';
import type { GatewayLink } from './gateway-link';
import { MountedVolume, VOLUMES_FOLDER } from './mounted-volume';

/** The durable volumes on this node. Its Node lists them, so that none is detached before it is written back. */
export class DurableVolumes {
  private readonly mounted = new Map<string, MountedVolume>();
  private readonly turns = new KeyedMutex();
  private readonly reports: WorkQueue;

  constructor(
    private readonly setup: NodeSetup,
    private readonly gateway: GatewayLink,
    private readonly node: OwnNode,
  ) {
    const failures = {
      warn: (fields: object): void =>
        log(`The Node does not list its volumes yet: ${JSON.stringify(fields)}`),
    };
    this.reports = new WorkQueue('volumes-in-use', failures, async () => {
      if ((node.annotation(DURABLE.inUseAnnotation) ?? '') !== this.handles()) await this.report();
      return undefined;
    });
  }

  /** Takes up the mounts of an earlier run of the agent, whose reads and writes have waited meanwhile. */
  async resume(): Promise<void> {
    for (const handle of listFolder(VOLUMES_FOLDER)) {
      await this.volume(handle).resume();
      this.using(handle, () => Promise.resolve()).catch((error: Error) => log(error.message));
    }
    this.node.onChange(() => this.reports.add(''));
  }

  publish(handle: string, target: string, readOnly: boolean, options: string[]): Promise<void> {
    return this.using(handle, async (volume) => {
      await this.report();
      await volume.publish(target, readOnly, options);
    });
  }

  async unpublish(handle: string, target: string): Promise<void> {
    await this.using(handle, (volume) => volume.unpublish(target));
    try {
      rmdirSync(target);
    } catch (error) {
      if (!hasCode(error, 'ENOENT')) throw error;
    }
  }

  expand(handle: string): Promise<number | undefined> {
    return this.using(handle, (volume) => volume.expand());
  }

  /** A volume that no pod has afterwards is unmounted. */
  private using<T>(handle: string, work: (volume: MountedVolume) => Promise<T>): Promise<T> {
    return this.turns.run(handle, async () => {
      const volume = this.volume(handle);
      try {
        return await work(volume);
      } finally {
        if (!volume.isUsed) {
          await volume.close();
          this.mounted.delete(handle);
          this.reports.add('');
        }
      }
    });
  }

  private volume(handle: string): MountedVolume {
    const volume = this.mounted.get(handle) ?? new MountedVolume(handle, this.setup, this.gateway);
    this.mounted.set(handle, volume);
    return volume;
  }

  private handles(): string {
    return [...this.mounted.keys()].sort().join(',');
  }

  /** One at a time, so that the last write has the newest list. */
  private report(): Promise<void> {
    return this.turns.run('', () => this.node.annotate(DURABLE.inUseAnnotation, this.handles() || null));
  }
}
