import type { FileHandle } from 'node:fs/promises';
import { posix } from 'node:path';
import { pipeline } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { EbbtideError, IMAGE_LIMITS, messageOf, type ImageBlob } from '@ebbtide/sdk';
import { extract, type Header } from 'tar-stream';
import type { z } from 'zod';
import { digestOfStream, invalid, parseDocument } from './documents';
import { readRange } from './seekable';

const MAX_ENTRIES = 20_000;
const MAX_PATH_LENGTH = 1_024;
const MAX_LINK_DEPTH = 8;
const BLOCK_BYTES = 512;
const TRUNCATED = 'The archive is truncated. Save or copy it again.';

export interface TarFile extends ImageBlob {
  path: string;
  offset: number;
}

/** The files of a tar archive, with their digests. They are read in place, and nothing is extracted. */
export class TarFiles {
  private readonly files = new Map<string, TarFile>();
  /** `docker save` and `podman save` write a repeated layer as a link. */
  private readonly links = new Map<string, string>();

  private constructor(private readonly archive: FileHandle) {}

  static async scan(archive: FileHandle): Promise<TarFiles> {
    const { size } = await archive.stat();
    if (size === 0) throw invalid('The archive is empty.');
    const tar = new TarFiles(archive);
    const entries = extract();
    pipeline(readRange(archive), entries, () => undefined);
    let [count, end] = [0, 0];
    try {
      for await (const entry of entries) {
        if (++count > MAX_ENTRIES) throw invalid(`The archive has more than ${MAX_ENTRIES} entries.`);
        const header = entry.header as Header & { byteOffset: number; size: number };
        end = header.byteOffset + header.size;
        if (end > size) throw invalid(TRUNCATED);
        tar.add(header, {
          digest: await digestOfStream(entry as AsyncIterable<Buffer>),
          size: header.size,
          offset: header.byteOffset,
        });
      }
    } catch (error) {
      if (error instanceof EbbtideError) throw error;
      if (count === 0) throw invalid('The input is not a tar archive, as `docker save` writes it.');
      throw invalid(`The archive is truncated or damaged: ${messageOf(error)}`);
    }
    // A complete archive ends with two empty blocks.
    if (size < end + 2 * BLOCK_BYTES) throw invalid(TRUNCATED);
    return tar;
  }

  find(path: string): TarFile | undefined {
    let at = insideArchive(path);
    for (let depth = 0; depth < MAX_LINK_DEPTH; depth++) at = this.links.get(at) ?? at;
    return this.files.get(at);
  }

  get(path: string): TarFile {
    const file = this.find(path);
    if (!file) throw invalid(`The archive is incomplete: it has no file ${JSON.stringify(path)}.`);
    return file;
  }

  read({ offset, size }: Pick<TarFile, 'offset' | 'size'>): AsyncGenerator<Buffer> {
    return readRange(this.archive, offset, size);
  }

  async parse<T>(file: TarFile, schema: z.ZodType<T>): Promise<T> {
    const what = `The archive's file ${file.path}`;
    if (file.size > IMAGE_LIMITS.configBytes)
      throw invalid(`${what} has more than ${IMAGE_LIMITS.configBytes} bytes.`);
    return parseDocument(schema, await buffer(this.read(file)), what);
  }

  private add({ name, type, linkname }: Header, content: Omit<TarFile, 'path'>): void {
    const path = insideArchive(name);
    const target = linkname ?? '';
    if (type === 'file') this.files.set(path, { path, ...content });
    else if (type === 'link') this.links.set(path, insideArchive(target));
    else if (type === 'symlink') this.links.set(path, insideArchive(target, posix.dirname(path)));
  }
}

function insideArchive(path: string, from = '.'): string {
  if (path.length > MAX_PATH_LENGTH)
    throw invalid(`The archive has a path of more than ${MAX_PATH_LENGTH} characters.`);
  const normal = posix.join(from, path);
  if (posix.isAbsolute(path) || normal.split('/')[0] === '..')
    throw invalid(`The path ${JSON.stringify(path)} leaves the archive.`);
  return normal;
}
