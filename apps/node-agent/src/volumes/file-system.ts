import { existsSync, mkdirSync, readFileSync } from 'node:fs';
import { basename } from 'node:path';
import type { NodeSetup } from '@ebbtide/node-bundle';
import { run } from '@ebbtide/processes';
import { MEBIBYTE, messageOf } from '@ebbtide/sdk';

// The agent relays each volume's traffic, so it would deadlock if it blocked on one. Child processes do all such I/O.

/**
 * The server acknowledges a write only once it is on disk, so a barrier would only add a round trip. The image's
 * unwritten parts read as zeros, so the inode tables need no initialisation.
 */
const MOUNT_OPTIONS = ['loop', 'barrier=0', 'discard', 'noinit_itable', 'errors=remount-ro'];
/** In sectors. Each read-ahead costs a round trip, so the default of 128 KiB would give 6 MiB/s at 20 ms. */
const READ_AHEAD = 8_192;
const LOOP_ATTEMPTS = 20;
const CAP_SYS_RESOURCE = 1n << 24n;
const GROUP_BYTES = 128 * MEBIBYTE;
/** ext4 drops a last block group that is too small to hold much besides its own tables. */
const LEAST_GROUP_BYTES = 8 * MEBIBYTE;

/** Whether a file system of this size leaves a part of the volume unused that it could use. */
export function canGrow(fileSystemBytes: number, volumeBytes: number): boolean {
  const rest = volumeBytes % GROUP_BYTES;
  return fileSystemBytes < volumeBytes - (rest <= LEAST_GROUP_BYTES ? rest : 0);
}

function mayGrowMounted(): boolean {
  const effective = /^CapEff:\s*(\w+)/m.exec(readFileSync('/proc/self/status', 'utf8'))?.[1] ?? '0';
  return (BigInt(`0x${effective}`) & CAP_SYS_RESOURCE) !== 0n;
}

/** The device that is mounted at a path, if any is. */
export function deviceAt(path: string): string | undefined {
  const mounts = readFileSync('/proc/self/mounts', 'utf8')
    .split('\n')
    .map((line) => line.split(' '));
  return mounts.findLast(([, mountPoint]) => mountPoint === path)?.[0];
}

/** A volume's ext4 file system on this node. The node never formats a volume. */
export class FileSystem {
  constructor(
    private readonly setup: NodeSetup,
    readonly mountPoint: string,
  ) {}

  async mount(file: string, volumeBytes: number, options: string[]): Promise<void> {
    const { bytes, hasErrors } = await this.describe(file);
    const grows = canGrow(bytes, volumeBytes);
    // Prefer an online resize: only that is journalled, and so safe if the node dies.
    const growsFirst = grows && !mayGrowMounted();
    // Skip e2fsck if possible. The kernel's journal replay takes the same time however much the volume holds.
    const isChecked = hasErrors || growsFirst;
    if (isChecked) await this.check(file);
    if (growsFirst) await this.resize(file, volumeBytes);
    mkdirSync(this.mountPoint, { recursive: true });
    await this.mountOnLoopDevice(file, [...MOUNT_OPTIONS, ...options]);
    const device = deviceAt(this.mountPoint) ?? '';
    // With direct I/O, requests run in parallel and no page is cached twice.
    await Promise.all([
      this.run('losetup', '--direct-io=on', device),
      this.run('busybox', 'blockdev', '--setra', String(READ_AHEAD), device),
    ]);
    // e2fsck creates lost+found, and databases refuse a data folder that is not empty. It stays if it holds files.
    if (isChecked) await this.run('busybox', 'rmdir', `${this.mountPoint}/lost+found`).catch(() => undefined);
    if (grows && !growsFirst && !options.includes('ro')) await this.resize(device, volumeBytes);
  }

  /** Resolves to false if the kernel does not allow it. */
  async growWhileMounted(volumeBytes: number): Promise<boolean> {
    const device = deviceAt(this.mountPoint) ?? '';
    if (!canGrow((await this.describe(device)).bytes, volumeBytes)) return true;
    if (!mayGrowMounted()) return false;
    await this.resize(device, volumeBytes);
    return true;
  }

  async bind(target: string, readOnly: boolean): Promise<void> {
    mkdirSync(target, { recursive: true });
    await this.run('busybox', 'mount', '--bind', this.mountPoint, target);
    if (readOnly) await this.run('busybox', 'mount', '-o', 'remount,bind,ro', target);
  }

  async unbind(target: string): Promise<void> {
    while (deviceAt(target)) await this.run('busybox', 'umount', '-l', target);
  }

  /** Resolves once the server has every write. The sync is needed if another mount namespace still has the mount. */
  async unmount(): Promise<void> {
    if (!deviceAt(this.mountPoint)) return;
    // It fails only if the NBD client is gone, and then nothing more can be written.
    await this.run('busybox', 'sync', '-f', this.mountPoint).catch(() => undefined);
    await this.unbind(this.mountPoint);
  }

  /**
   * Busybox uses the path without resolving it, and the loop device is freed with its last mount, however the guest
   * ends.
   */
  private async mountOnLoopDevice(file: string, options: string[]): Promise<void> {
    const mount = ['mount', '-t', 'ext4', '-o', options.join(','), file, this.mountPoint];
    for (let attempt = 1; ; attempt++) {
      // In a sandbox guest, /dev has no file for a new loop device, and other guests compete for the same devices.
      const free = (await this.run('busybox', 'losetup', '-f')).trim();
      const numbers = readFileSync(`/sys/block/${basename(free)}/dev`, 'utf8')
        .trim()
        .split(':');
      if (!existsSync(free))
        await this.run('busybox', 'mknod', '-m', '600', free, 'b', ...numbers).catch(() => undefined);
      try {
        return void (await this.run('busybox', ...mount));
      } catch (error) {
        if (attempt === LOOP_ATTEMPTS || !messageOf(error).includes('loop device')) throw error;
      }
    }
  }

  private async describe(path: string): Promise<{ bytes: number; hasErrors: boolean }> {
    const header = await this.run('dumpe2fs', '-h', path).catch((cause: Error) => {
      throw new Error(`The volume's file system can't be read, and is left as it is. ${cause.message}`, {
        cause,
      });
    });
    const field = (name: string): string => new RegExp(`^${name}: +(.*)`, 'm').exec(header)?.[1] ?? '';
    return {
      bytes: Number(field('Block count')) * Number(field('Block size')),
      hasErrors: field('Filesystem state').includes('errors'),
    };
  }

  private async resize(path: string, bytes: number): Promise<void> {
    await this.run('resize2fs', path, `${bytes / 1_024}K`);
  }

  /** Runs e2fsck, which repairs only what is safe to repair without asking. */
  private async check(file: string): Promise<void> {
    await this.run('e2fsck', '-p', '-f', file).catch((cause: Error) => {
      const status = (cause.cause as { code?: unknown } | undefined)?.code;
      if (status === 1) return;
      throw new Error(
        "The volume's file system is damaged, and is left as it is. `ebb cluster restore-volume` restores it from a stored backup.",
        { cause },
      );
    });
  }

  private run(program: string, ...args: string[]): Promise<string> {
    return run(`${this.setup.bundle}/bin/${program}`, args);
  }
}
