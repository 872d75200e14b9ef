import * as fs from 'node:fs';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { createGzip } from 'node:zlib';
import { sha256OfFile } from '@ebbtide/files';
import { cached, FIXED_MODES, REPRODUCIBLE_TAR } from '@ebbtide/node-bundle';
import { run } from '@ebbtide/processes';
import { stage, type Contents } from './stage';

/** Part of the cache key. Increase it when a code change makes the same contents produce a different layer. */
const LAYOUT_VERSION = 1;
const MEDIA_TYPE = 'application/vnd.oci.image.layer.v1.tar';

export interface Layer {
  mediaType: string;
  digest: string;
  size: number;
  /** The digest before compression. */
  diffId: string;
  file: string;
}

/** Writes a reproducible tar file, which does not depend on owners, times, file order or the builder's umask. */
export async function writeTar(root: string, file: string, ...more: string[]): Promise<void> {
  const flags = [...REPRODUCIBLE_TAR, '--format=gnu', FIXED_MODES, ...more];
  await run('tar', [...flags, '-C', root, '-cf', file, ...fs.readdirSync(root).sort()]);
}

/** Builds a layer, or reuses a cached one with the same files. If `mode` is given, every entry gets that mode. */
export async function ensureLayer(
  cacheDir: string,
  contents: Contents,
  { compress = true, mode }: { compress?: boolean; mode?: string } = {},
): Promise<Layer> {
  const stamps = Object.entries(contents).map(([path, entry]) => {
    if (entry === 'folder' || !('from' in entry)) return [path, entry];
    const { size, mtimeMs } = fs.statSync(entry.from);
    return [path, entry.from, size, mtimeMs];
  });
  const folder = await cached(cacheDir, [LAYOUT_VERSION, compress, mode, stamps], async (draft) => {
    const [root, tar, blob] = [join(draft, 'root'), join(draft, 'layer.tar'), join(draft, 'blob')];
    stage(root, contents);
    await writeTar(root, tar, ...(mode ? [`--mode=${mode}`] : []));
    const diffId = `sha256:${await sha256OfFile(tar)}`;
    if (compress)
      await pipeline(
        fs.createReadStream(tar, { highWaterMark: 2 ** 20 }),
        createGzip({ chunkSize: 2 ** 20 }),
        fs.createWriteStream(blob),
      );
    else fs.renameSync(tar, blob);
    const digest = compress ? `sha256:${await sha256OfFile(blob)}` : diffId;
    const mediaType = compress ? `${MEDIA_TYPE}+gzip` : MEDIA_TYPE;
    fs.writeFileSync(
      join(draft, 'layer.json'),
      JSON.stringify({ mediaType, digest, size: fs.statSync(blob).size, diffId }),
    );
    for (const path of [root, tar]) fs.rmSync(path, { recursive: true, force: true });
  });
  const described = JSON.parse(fs.readFileSync(join(folder, 'layer.json'), 'utf8')) as Omit<Layer, 'file'>;
  return { ...described, file: join(folder, 'blob') };
}
