import { randomUUID } from 'node:crypto';
import * as fs from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { createFolderDurably, syncFolder } from '@ebbtide/files';
import type { Bytes } from './encryption';

const CHUNK_BYTES = 1 << 16;
export const DRAFT_PREFIX = '.ebb-draft-';

/** Writes a file atomically: `path` keeps its old content until the new content is complete, checked and synced. */
export async function saveWhole(
  path: string,
  content: Bytes | Uint8Array[],
  check?: (written: Bytes) => Promise<void>,
): Promise<void> {
  const draft = join(dirname(path), DRAFT_PREFIX + randomUUID());
  await using file = await fs.open(draft, 'wx+', 0o600);
  try {
    await fs.writeFile(file, content);
    await file.sync();
    await check?.(contentOf(file));
    await fs.rename(draft, path);
  } finally {
    await fs.rm(draft, { force: true });
  }
  await syncFolder(dirname(path));
}

/** Writes a stream to an unlinked temporary file, which disappears when it is closed or the process is killed. */
export async function spool(folder: string, content: Bytes | Uint8Array[]): Promise<fs.FileHandle> {
  const path = join(folder, DRAFT_PREFIX + randomUUID());
  await createFolderDurably(folder);
  const file = await fs.open(path, 'wx+', 0o600);
  try {
    await fs.unlink(path);
    await fs.writeFile(file, content);
    return file;
  } catch (error) {
    await file.close();
    throw error;
  }
}

/** Reads the file from its start on every call, and leaves it open. */
export async function* contentOf(file: fs.FileHandle, chunkBytes = CHUNK_BYTES): AsyncGenerator<Buffer> {
  for (let position = 0; ;) {
    const { buffer, bytesRead } = await file.read(Buffer.allocUnsafe(chunkBytes), { position });
    if (bytesRead === 0) return;
    position += bytesRead;
    yield buffer.subarray(0, bytesRead);
  }
}
