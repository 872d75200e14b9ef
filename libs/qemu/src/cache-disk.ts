import * as fs from 'node:fs';
import { join } from 'node:path';
import { run } from '@ebbtide/processes';

export const CACHE_LABEL = 'provider-cache';

/**
 * Makes a read-only disk of a cache's `images` folder, and returns a path that is valid while this process
 * runs. The file is unlinked, so the kernel frees it once this process and every VM that has it are gone.
 */
export async function makeCacheDisk(cacheDir: string, workDir: string): Promise<string> {
  const images = join(cacheDir, 'images');
  if (!fs.statSync(images, { throwIfNoEntry: false })?.isDirectory())
    throw new Error(
      `The cache ${cacheDir} has no folder named images, which is the only part that a VM can use.`,
    );
  const file = join(workDir, '.cache.iso');
  fs.mkdirSync(workDir, { recursive: true });
  const descriptor = fs.openSync(file, 'w', 0o600);
  fs.rmSync(file);
  const path = `/proc/${process.pid}/fd/${descriptor}`;
  await run('genisoimage', ['-quiet', '-r', '-f', '-V', CACHE_LABEL, '-root', 'images', '-o', path, images]);
  return path;
}
