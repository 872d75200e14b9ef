import { mkdirSync, mkdtempSync, rmSync, statfsSync } from 'node:fs';
import { tmpdir, userInfo } from 'node:os';
import { join } from 'node:path';
import { asRoot, eventually, sh, start } from '../support/shell';

/** A file system of its own, in a sparse file. */
export class Disk {
  private readonly filler;

  private constructor(
    private readonly folder: string,
    readonly path = join(folder, 'mount'),
  ) {
    this.filler = join(path, 'filler');
  }

  static async mount() {
    const disk = new Disk(mkdtempSync(join(tmpdir(), 'ebbtide-disk-')));
    const image = join(disk.folder, 'image');
    const { uid, gid } = userInfo();
    mkdirSync(disk.path);
    await sh('truncate', ['--size=4G', image]);
    // With no blocks that are reserved for root, so that it is full for the bidders too.
    await asRoot('/sbin/mkfs.ext4', '-q', '-m0', `-Eroot_owner=${uid}:${gid}`, image);
    await asRoot('mount', '-o', 'loop', image, disk.path);
    return disk;
  }

  /** Takes all the room that there is now. */
  async fill() {
    const { bavail, bsize } = statfsSync(this.path);
    const script = 'fallocate -l "$2" "$1"; cat /dev/zero >>"$1"';
    const { stderr } = await start('sh', ['-c', script, 'fill', this.filler, String(bavail * bsize)]).done;
    if (!stderr.includes('No space left')) throw new Error(`The disk did not become full: ${stderr}`);
  }

  free() {
    rmSync(this.filler, { force: true });
  }

  async unmount() {
    await eventually(() => asRoot('umount', this.path), 30_000);
    rmSync(this.folder, { recursive: true });
  }
}
