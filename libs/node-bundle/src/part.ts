import * as fs from 'node:fs';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { createGzip } from 'node:zlib';
import { sha256OfFile } from '@ebbtide/files';
import { run } from '@ebbtide/processes';
import { TAR_END } from './archive';
import { FIXED_MODES, REPRODUCIBLE_TAR } from './images';
import { PACKED } from './layout';

export const PART_FILE = 'part.tar.gz';

/** One thread gives the same output on every machine. A higher preset takes several times as long, and saves little. */
function xzFlags(dictionaryMiB: number): string[] {
  const filters = process.arch === 'x64' ? ['--x86'] : [];
  return ['--threads=1', ...filters, `--lzma2=preset=1,pb=0,dict=${dictionaryMiB}MiB`];
}

/** Writes the files in the folder's `root` as a part of a bundle's archive. With `xz`, they are packed with it first. */
export async function writePart(folder: string, xz?: string, dictionaryMiB = 8): Promise<void> {
  using work = fs.mkdtempDisposableSync(join(folder, 'work-'));
  let root = join(folder, 'root');
  const tar = join(work.path, 'files.tar');
  await writeTar(root, tar);
  if (xz) {
    await run(xz, [...xzFlags(dictionaryMiB), tar]);
    root = join(work.path, 'root');
    fs.mkdirSync(join(root, PACKED), { recursive: true });
    // Every part needs its own name there.
    const name = `${(await sha256OfFile(`${tar}.xz`)).slice(0, 16)}.tar.xz`;
    fs.renameSync(`${tar}.xz`, join(root, PACKED, name));
    await writeTar(root, tar);
  }
  // Without its end, another part can follow.
  fs.truncateSync(tar, fs.statSync(tar).size - TAR_END.length);
  await pipeline(
    fs.createReadStream(tar, { highWaterMark: 2 ** 20 }),
    createGzip({ level: xz ? 0 : 6 }),
    fs.createWriteStream(join(folder, PART_FILE)),
  );
}

async function writeTar(root: string, file: string): Promise<void> {
  await run('tar', [...REPRODUCIBLE_TAR, FIXED_MODES, '--blocking-factor=1', '-C', root, '-cf', file, '.']);
}
