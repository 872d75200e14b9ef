// A stored backup does not contain its volumes' blocks. It refers to chunks, which all of a cluster's backups share, so
// the archive grows only by what changed. The entry `chunk-key` has the chunks' key. Each `chunks` entry is named by a
// volume's handle, and lists for each block a 32-bit index and the chunk's id.
import { createCipheriv, createDecipheriv, createHmac, hkdfSync, randomBytes } from 'node:crypto';
import { promisify } from 'node:util';
import { zstdCompress, zstdDecompress } from 'node:zlib';
import { damaged, MAX_ENTRY_BYTES, type Entry } from './archive';

export const CHUNK_ID_PATTERN = /^[0-9a-f]{64}$/;
/** The name of the chunks' folder, which is next to a cluster's stored backups. */
export const CHUNKS_FOLDER = 'chunks';
export const VOLUME_SECTIONS = {
  volume: 'volume',
  block: 'block',
  chunkKey: 'chunk-key',
  chunks: 'chunks',
} as const;

/** A chunk is this format byte, a nonce, the Zstandard-compressed block encrypted with AES-256-GCM, and the tag. */
const CHUNK_FORMAT = 1;
const BYTES = { nonce: 12, tag: 16, index: 4, reference: 36 };
const REFERENCES_PER_ENTRY = 32_768;

export interface ChunkReference {
  index: number;
  id: string;
}

export type ChunkReader = (id: string) => Promise<Buffer>;

/** Derives the ids of one cluster's chunks, and encrypts them. Without this key, an id reveals nothing of the content. */
export class ChunkKey {
  constructor(readonly bytes: Buffer) {
    if (bytes.length !== 64) throw damaged('the key of its chunks has the wrong length');
  }

  static derive(secret: string, clusterId: string): ChunkKey {
    return new ChunkKey(Buffer.from(hkdfSync('sha256', secret, clusterId, 'ebbtide-chunks 1', 64)));
  }

  idOf(data: Buffer): string {
    return createHmac('sha256', this.bytes.subarray(32)).update(data).digest('hex');
  }

  async seal(id: string, data: Buffer): Promise<Buffer> {
    const nonce = randomBytes(BYTES.nonce);
    const cipher = createCipheriv('aes-256-gcm', this.bytes.subarray(0, 32), nonce).setAAD(Buffer.from(id));
    const sealed = [cipher.update(await promisify(zstdCompress)(data)), cipher.final(), cipher.getAuthTag()];
    return Buffer.concat([Buffer.of(CHUNK_FORMAT), nonce, ...sealed]);
  }

  async open(id: string, chunk: Buffer): Promise<Buffer> {
    try {
      if (chunk[0] !== CHUNK_FORMAT) throw new Error('Its format is unknown.');
      const start = 1 + BYTES.nonce;
      const [key, nonce] = [this.bytes.subarray(0, 32), chunk.subarray(1, start)];
      const decipher = createDecipheriv('aes-256-gcm', key, nonce, { authTagLength: BYTES.tag });
      decipher.setAAD(Buffer.from(id)).setAuthTag(chunk.subarray(-BYTES.tag));
      const body = chunk.subarray(start, -BYTES.tag);
      const compressed = Buffer.concat([decipher.update(body), decipher.final()]);
      return await promisify(zstdDecompress)(compressed, { maxOutputLength: MAX_ENTRY_BYTES });
    } catch {
      throw damaged(`the chunk ${id} of its volumes was altered, or is of a newer format`);
    }
  }
}

/** An entry of the section `block` is named by its volume and its index. */
export function blockEntry(volume: string, index: number, data: Buffer): Entry {
  return { section: VOLUME_SECTIONS.block, name: Buffer.from(`${volume}/${index}`), value: data };
}

export function blockIn({ name, value }: Entry): { volume: string; index: number; data: Buffer } {
  const [, volume = '', index] = /^([-0-9a-z]{1,63})\/(\d{1,9})$/.exec(name.toString()) ?? [];
  if (index === undefined) throw damaged("a volume's block has an invalid name");
  return { volume, index: Number(index), data: value };
}

export function* referenceEntries(handle: string, references: readonly ChunkReference[]): Generator<Entry> {
  for (let start = 0; start < references.length; start += REFERENCES_PER_ENTRY) {
    const some = references.slice(start, start + REFERENCES_PER_ENTRY);
    const value = Buffer.alloc(some.length * BYTES.reference);
    some.forEach(({ index, id }, at) =>
      value.write(id, value.writeUInt32BE(index, at * BYTES.reference), 'hex'),
    );
    yield { section: VOLUME_SECTIONS.chunks, name: Buffer.from(handle), value };
  }
}

export function* referencesIn({ value }: Entry): Generator<ChunkReference> {
  if (value.length % BYTES.reference !== 0) throw damaged('a list of its chunks is cut short');
  for (let at = 0; at < value.length; at += BYTES.reference)
    yield {
      index: value.readUInt32BE(at),
      id: value.toString('hex', at + BYTES.index, at + BYTES.reference),
    };
}

/** Replaces a stored backup's chunk references with the blocks themselves. `only` selects the volumes to include. */
export async function* withBlocks(
  entries: AsyncIterable<Entry>,
  read: ChunkReader,
  only?: (handle: string) => boolean,
): AsyncGenerator<Entry> {
  let key: ChunkKey | undefined;
  for await (const entry of entries) {
    const handle = entry.name.toString();
    if (entry.section === VOLUME_SECTIONS.chunkKey) key = new ChunkKey(entry.value);
    else if (entry.section !== VOLUME_SECTIONS.chunks) yield entry;
    else if (!key) throw damaged('it lacks the key of its chunks');
    else if (only?.(handle) ?? true)
      for (const { index, id } of referencesIn(entry))
        yield blockEntry(handle, index, await key.open(id, await read(id)));
  }
}

/** Chunks are spread over subfolders, so that none has more than a few thousand files. */
export function chunkPath(id: string): string {
  return `${CHUNKS_FOLDER}/${id.slice(0, 2)}/${id}`;
}

export function missingChunk(id: string): Error {
  return damaged(`the chunk ${id} of its volumes is missing`);
}
