import { mkdirSync, rmSync } from 'node:fs';
import type { Server } from 'node:net';
import { readState, writeState } from '@ebbtide/files';
import { GUEST, type NodeSetup } from '@ebbtide/node-bundle';
import { DURABLE } from '@ebbtide/sdk';
import { listen } from '@ebbtide/sockets';
import { log } from '../log';
import { deviceAt, FileSystem } from './file-system';
import { joinWritebackCgroup } from '../writeback-cgroup';
import type { VolumeGateway } from './volume-gateway';
import { NbdClient } from './nbd-client';

/** Holds a folder for each volume in use. A reboot clears it, along with the mounts. */
export const VOLUMES_FOLDER = `${GUEST.run}/volumes`;

interface Stored {
  /** The attachment under which the file system is mounted. It is never written under another. */
  attachment?: string;
  /** The paths at which the volume is bind-mounted for pods. */
  targets: string[];
}

/** One volume on this node. A restarted agent restores its state from its folder. Calls must not overlap. */
export class MountedVolume {
  private readonly folder: string;
  private readonly client: NbdClient;
  private readonly fileSystem: FileSystem;
  private stored: Stored;
  private relay: Server | undefined;

  constructor(
    private readonly handle: string,
    setup: NodeSetup,
    private readonly gateway: VolumeGateway,
  ) {
    this.folder = `${VOLUMES_FOLDER}/${handle}`;
    this.client = new NbdClient(setup, `${this.folder}/nbd`);
    this.fileSystem = new FileSystem(setup, `/var/lib/kubelet/plugins/${DURABLE.driver}/${handle}`);
    this.stored = readState<Stored>(`${this.folder}/state.json`) ?? { targets: [] };
  }

  get isUsed(): boolean {
    return this.stored.targets.length > 0;
  }

  /** Reconnects a mount that an earlier run of the agent made. */
  async resume(): Promise<void> {
    if (this.stored.attachment && this.client.isRunning()) await this.openRelay(this.stored.attachment);
  }

  async publish(target: string, readOnly: boolean, options: string[]): Promise<void> {
    const { attachment, size } = await this.gateway.attached(this.handle);
    const isCurrent = this.stored.attachment === attachment && this.client.isRunning();
    if (!isCurrent) {
      await this.discard();
      await this.openRelay(attachment);
      await this.client.start();
      await this.fileSystem.mount(this.client.file, size, options);
      this.store({ attachment });
    }
    if (isCurrent && this.stored.targets.includes(target) && deviceAt(target)) return;
    await this.fileSystem.unbind(target);
    await this.fileSystem.bind(target, readOnly);
    this.store({ targets: [...new Set([...this.stored.targets, target])] });
  }

  async unpublish(target: string): Promise<void> {
    await this.fileSystem.unbind(target);
    this.store({ targets: this.stored.targets.filter((each) => each !== target) });
  }

  /** Resolves to the volume's size, or to undefined if the file system can't grow while it is mounted. */
  async expand(): Promise<number | undefined> {
    const { size } = await this.gateway.attached(this.handle);
    return (await this.fileSystem.growWhileMounted(size)) ? size : undefined;
  }

  /** Writes back all that is cached, and leaves nothing of it on the node. */
  async close(): Promise<void> {
    if (this.stored.attachment) await this.fileSystem.unmount();
    await this.discard();
    rmSync(this.folder, { recursive: true, force: true });
  }

  /** Stops the NBD client first, so that the cached writes of a stale mount never reach the volume. */
  private async discard(): Promise<void> {
    await this.client.stop();
    this.store({ attachment: undefined });
    await this.fileSystem.unmount();
    this.relay?.close();
    rmSync(`${this.folder}/nbd`, { recursive: true, force: true });
  }

  private async openRelay(attachment: string): Promise<void> {
    joinWritebackCgroup();
    mkdirSync(`${this.folder}/nbd`, { recursive: true, mode: 0o700 });
    rmSync(this.client.upstream, { force: true });
    const relay = this.gateway.relayFor(this.handle, attachment, () => {
      if (this.relay !== relay) return;
      log(
        `Volume ${this.handle} is no longer attached to this node, so its reads and writes fail from now on.`,
      );
      void this.client.stop();
    });
    this.relay = relay;
    await listen(relay, { path: this.client.upstream });
  }

  private store(change: Partial<Stored>): void {
    this.stored = { ...this.stored, ...change };
    writeState(`${this.folder}/state.json`, this.stored);
  }
}
