import { existsSync, rmdirSync } from 'node:fs';
import type { Clock } from '@ebbtide/clock';
import { KeyedMutex } from '@ebbtide/concurrency';
import { Controller, watch } from '@ebbtide/controller-kit';
import { listFolder } from '@ebbtide/files';
import type { NodeSetup } from '@ebbtide/node-bundle';
import { DURABLE } from '@ebbtide/sdk';
import { failureLog, log } from '../log';
import type { OwnNode } from '../own-node';
import { MountedVolume, VOLUMES_FOLDER } from './mounted-volume';
import type { VolumeGateway } from './volume-gateway';

/**
 * The durable volumes on this node. An annotation on the Node lists them, so that none is detached before it is
 * flushed.
 */
export class DurableVolumes {
  private readonly mounted = new Map<string, MountedVolume>();
  private readonly mutex = new KeyedMutex();
  private readonly reports: Controller;

  constructor(
    private readonly setup: NodeSetup,
    private readonly gateway: VolumeGateway,
    private readonly node: OwnNode,
    clock: Clock,
  ) {
    const reconcile = async (): Promise<undefined> => {
      if ((node.annotation(DURABLE.inUseAnnotation) ?? '') !== this.handles()) await this.report();
    };
    const failures = failureLog('The Node does not list its volumes yet');
    this.reports = new Controller(
      { name: 'volumes-in-use', for: watch(node, () => ''), reconcile },
      failures,
      clock,
    );
  }

  /** Resumes the mounts of an earlier run of the agent. Their reads and writes have been blocked since it exited. */
  async resume(): Promise<void> {
    for (const handle of listFolder(VOLUMES_FOLDER)) {
      await this.volume(handle).resume();
      this.withVolume(handle, () => Promise.resolve()).catch((error: Error) => log(error.message));
    }
    this.reports.start();
  }

  publish(handle: string, target: string, readOnly: boolean, options: string[]): Promise<void> {
    return this.withVolume(handle, async (volume) => {
      await this.report();
      await volume.publish(target, readOnly, options);
    });
  }

  async unpublish(handle: string, target: string): Promise<void> {
    await this.withVolume(handle, (volume) => volume.unpublish(target));
    if (existsSync(target)) rmdirSync(target);
  }

  expand(handle: string): Promise<number | undefined> {
    return this.withVolume(handle, (volume) => volume.expand());
  }

  /** Runs one operation at a time on a volume, and unmounts it afterwards if no pod uses it. */
  private withVolume<T>(handle: string, work: (volume: MountedVolume) => Promise<T>): Promise<T> {
    return this.mutex.run(handle, async () => {
      const volume = this.volume(handle);
      try {
        return await work(volume);
      } finally {
        if (!volume.isUsed) {
          await volume.close();
          this.mounted.delete(handle);
          this.reports.enqueue('');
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

  /** Writes the annotation one call at a time, so that the last write has the newest list. */
  private report(): Promise<void> {
    return this.mutex.run('', () => this.node.annotate(DURABLE.inUseAnnotation, this.handles() || null));
  }
}
