import { randomUUID } from 'node:crypto';
import { open, rm, writeFile, type FileHandle } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { capped } from '@ebbtide/concurrency';
import { messageOf } from '@ebbtide/sdk';
import { compressionOf, decompress, MAGIC_BYTES } from './compression';
import { invalid } from './documents';

const PIECE_BYTES = 2 ** 20;
const MAX_COPY_BYTES = 64 * 2 ** 30;

/** A file's path, or a stream of its bytes. */
export type ArchiveInput = string | AsyncIterable<Buffer>;

/**
 * Opens the input as an uncompressed file. An archive's manifest usually comes after its layers, and says which of them
 * are needed, so a stream or a compressed file is first copied to a temporary file.
 */
export async function openSeekable(input: ArchiveInput): Promise<FileHandle> {
  const file = typeof input === 'string' ? await openPath(input) : await temporaryCopyOf(input);
  const { buffer } = await file.read(Buffer.alloc(MAGIC_BYTES), 0, MAGIC_BYTES, 0);
  const compression = compressionOf(buffer);
  if (!compression) return file;
  await using compressed = file;
  return await temporaryCopyOf(decompress(readRange(compressed), compression)).catch((error: unknown) => {
    if (!/^Z(STD)?_/.test((error as NodeJS.ErrnoException).code ?? '')) throw error;
    throw invalid(`The archive is truncated or damaged: ${compression} reports "${messageOf(error)}".`);
  });
}

/** Several ranges of one file can be read at once. */
export async function* readRange(file: FileHandle, start = 0, size = Infinity): AsyncGenerator<Buffer> {
  for (let done = 0; done < size;) {
    const length = Math.min(PIECE_BYTES, size - done);
    const { buffer, bytesRead } = await file.read(Buffer.allocUnsafe(length), 0, length, start + done);
    if (bytesRead === 0) return;
    done += bytesRead;
    yield buffer.subarray(0, bytesRead);
  }
}

async function openPath(path: string): Promise<FileHandle> {
  const file = await open(path).catch((error: unknown) => {
    throw invalid(`The archive can't be read: ${messageOf(error)}.`);
  });
  const stats = await file.stat();
  if (stats.isFile()) return file;
  await using other = file;
  if (stats.isDirectory())
    throw invalid(`${path} is a folder. If it is an OCI layout, pass the output of \`tar -C FOLDER -c .\`.`);
  return await temporaryCopyOf(other.createReadStream());
}

async function temporaryCopyOf(content: AsyncIterable<Buffer>): Promise<FileHandle> {
  const path = join(tmpdir(), `ebbtide-image-${randomUUID()}`);
  const copy = await open(path, 'wx+', 0o600);
  try {
    // Without a name, the copy disappears however this process ends.
    await rm(path);
    await writeFile(copy, capped(content, MAX_COPY_BYTES, 'The archive'));
    return copy;
  } catch (error) {
    await copy.close();
    if ((error as NodeJS.ErrnoException).code !== 'ENOSPC') throw error;
    throw invalid(`${tmpdir()} has no room for a copy of the archive. Set TMPDIR to another folder.`);
  }
}
