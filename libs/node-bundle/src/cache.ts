import { hash } from 'node:crypto';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { listFolder } from '@ebbtide/files';

const UNUSED_LIMIT_MS = 7 * 86_400_000;

/** Returns the folder that `fill` builds for these inputs, from the cache if it was built before. */
export async function cached(
  cacheDir: string,
  inputs: unknown,
  fill: (folder: string) => Promise<void>,
): Promise<string> {
  const folder = join(cacheDir, hash('sha256', JSON.stringify(inputs)).slice(0, 16));
  if (!fs.existsSync(folder)) {
    fs.mkdirSync(cacheDir, { recursive: true });
    using draft = fs.mkdtempDisposableSync(`${folder}-`);
    await fill(draft.path);
    // Another process may have built the same folder meanwhile.
    if (!fs.existsSync(folder)) fs.renameSync(draft.path, folder);
  }
  fs.utimesSync(folder, new Date(), new Date());
  return folder;
}

export function dropUnused(cacheDir: string): void {
  for (const folder of listFolder(cacheDir).map((name) => join(cacheDir, name))) {
    const used = fs.statSync(folder, { throwIfNoEntry: false })?.mtimeMs ?? Date.now();
    if (Date.now() - used > UNUSED_LIMIT_MS) fs.rmSync(folder, { recursive: true, force: true });
  }
}
