import { mkdirSync, mkdtempSync, realpathSync, rmSync, statfsSync, writeFileSync } from 'node:fs';
import { tmpdir, userInfo } from 'node:os';
import { join } from 'node:path';
import { expect } from '@jest/globals';
import { KeyedMutex } from '@ebbtide/concurrency';
import { listFolder, readIfPresent } from '@ebbtide/files';
import { loopMount } from './loop-mount';
import { asRoot, eventually, sh, start } from './shell';

/**
 * EXT4_IOC_SHUTDOWN with EXT4_GOING_FLAGS_NOLOGFLUSH, after which the file system writes neither data nor its journal.
 * Node has no ioctl. Major number 7 is a loop device's, so a failed mount can't turn this against the host's disk.
 */
const SHUT_DOWN = `open(my $folder, '<', $ARGV[0]) or die "$ARGV[0]: $!";
((stat $folder)[0] >> 8 & 0xfff) == 7 or die "$ARGV[0] is not on a loop device";
my $flags = pack('L', 2);
ioctl($folder, 0x8004587d, $flags) or die "EXT4_IOC_SHUTDOWN: $!";`;

/** A file system of its own, in a sparse file. */
export class Disk {
  readonly path;
  private readonly image;
  private readonly filler;
  private readonly mutex = new KeyedMutex();

  private constructor(private readonly folder: string) {
    this.path = join(folder, 'mount');
    this.image = join(folder, 'image');
    this.filler = join(this.path, 'filler');
  }

  static async create(size: string) {
    const disk = new Disk(mkdtempSync(join(realpathSync(tmpdir()), 'ebbtide-disk-')));
    const { uid, gid } = userInfo();
    mkdirSync(disk.path);
    await sh('truncate', [`--size=${size}`, disk.image]);
    // With no blocks that are reserved for root, so that it is full for the bidders too.
    const layout = ['-m0', '-N262144', '-Jsize=64', `-Eroot_owner=${uid}:${gid}`];
    await asRoot('/sbin/mkfs.ext4', '-q', ...layout, disk.image);
    await disk.mount();
    return disk;
  }

  /** Takes all the room that there is now. Resolves to false if more came free meanwhile. */
  fill() {
    return this.exclusively(async () => {
      const { bavail, bsize } = statfsSync(this.path);
      const script = 'fallocate -l "$2" "$1"; LC_ALL=C head -c 64M /dev/zero 2>&1 >>"$1"';
      const { stdout } = await start('sh', ['-c', script, 'fill', this.filler, String(bavail * bsize)]).done;
      if (stdout.includes('No space left')) return true;
      rmSync(this.filler, { force: true });
      return false;
    });
  }

  free() {
    return this.exclusively(async () => rmSync(this.filler, { force: true }));
  }

  /**
   * Drops all that has not reached the disk, and mounts it again. Its users must have been killed. Resolves to whether
   * a file that was written just before, and not synced, was lost.
   */
  cutPower() {
    return this.exclusively(async () => {
      const unsynced = join(this.path, 'unsynced');
      // A full disk would take no file.
      for (const file of [this.filler, unsynced]) rmSync(file, { force: true });
      const text = new Date().toISOString();
      writeFileSync(unsynced, text);
      await asRoot('perl', '-e', SHUT_DOWN, join(this.path, 'lost+found'));
      await this.unmount();
      await this.mount();
      // The filler's removal may have been dropped too.
      rmSync(this.filler, { force: true });
      return readIfPresent(unsynced) !== text;
    });
  }

  async remove() {
    await this.unmount();
    rmSync(this.folder, { recursive: true });
  }

  private async mount() {
    await asRoot('sh', ...loopMount(this.image, this.path, 'errors=remount-ro'));
    expect(backingFiles()).toContain(this.image);
  }

  private async unmount() {
    await eventually(() => asRoot('umount', this.path), 30_000);
    // A sandbox that is just starting has a copy of the mount, and a new mount would share its state.
    await eventually(() => expect(backingFiles()).not.toContain(this.image));
  }

  private exclusively<T>(work: () => Promise<T>) {
    return this.mutex.run('disk', work);
  }
}

/** Of all loop devices. `losetup -j` would hang on that of a volume whose server is down. */
function backingFiles() {
  return listFolder('/sys/block').map((name) =>
    readIfPresent(`/sys/block/${name}/loop/backing_file`)?.trim(),
  );
}
