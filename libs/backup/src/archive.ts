// What a backup holds once it is decrypted: gzip of the line `ebbtide-backup <format> <kind>`, and then of
// entries. An entry is three 32-bit lengths and then its section, name and value. Three zeros end the list.
import { pipeline, Readable, type Transform } from 'node:stream';
import { createGunzip, createGzip } from 'node:zlib';
import { EbbtideError } from '@ebbtide/sdk';
import { ByteReader } from './byte-reader';
import type { Bytes } from './encryption';

/** Formats 1 and 2 have the same entries, and a reader of either refuses a section that it does not know. */
const NEWEST_FORMAT = 2;
/**
 * A tenant's `ebb` checks the format of a cluster's backup, and leaves the sections to the installation. So new kinds
 * of data get a new section and no new format, and an `ebb` that is older than the installation still makes backups.
 */
const WRITTEN_FORMAT = { cluster: 1, installation: 2 };
/** The limit on an entry's section, name and value together. */
export const MAX_ENTRY_BYTES = 2 << 20;
const CHUNK_BYTES = 1 << 17;
const LENGTHS_BYTES = 12;
const MAX_LINE_BYTES = 64;

const RESTORED_BY = { cluster: 'ebb cluster restore', installation: 'ebb local restore' };
export type BackupKind = keyof typeof RESTORED_BY;

export interface Entry {
  section: string;
  name: Buffer;
  value: Buffer;
}

export function pack(kind: BackupKind, entries: AsyncIterable<Entry> | Iterable<Entry>): Bytes {
  async function* frames(): AsyncGenerator<Buffer> {
    yield Buffer.from(`ebbtide-backup ${WRITTEN_FORMAT[kind]} ${kind}\n`);
    for await (const { section, name, value } of entries) {
      const parts = [Buffer.from(section), name, value];
      const lengths = Buffer.alloc(LENGTHS_BYTES);
      parts.forEach((part, index) => lengths.writeUInt32BE(part.length, 4 * index));
      const frame = Buffer.concat([lengths, ...parts]);
      if (frame.length > LENGTHS_BYTES + MAX_ENTRY_BYTES)
        throw new Error(`An entry of a backup can have at most ${MAX_ENTRY_BYTES} bytes.`);
      yield frame;
    }
    yield Buffer.alloc(LENGTHS_BYTES);
  }
  return through(frames(), () => createGzip({ level: 3, chunkSize: CHUNK_BYTES }));
}

/** Streams the entries, one in memory at a time. The backup is known to be complete only if this runs to its end. */
export async function* unpack(kind: BackupKind, packed: Bytes): AsyncGenerator<Entry> {
  const reader = new ByteReader(through(packed, () => createGunzip({ chunkSize: CHUNK_BYTES })));
  const take = async (count: number): Promise<Buffer> => {
    const bytes = await reader.take(count);
    if (bytes.length < count) throw damaged('it ends early');
    return bytes;
  };
  try {
    let line = '';
    while (!line.endsWith('\n') && line.length < MAX_LINE_BYTES) line += (await take(1)).toString('latin1');
    checkFirstLine(line, kind);
    for (;;) {
      const lengths = await take(LENGTHS_BYTES);
      const [section = 0, name = 0, value = 0] = [0, 4, 8].map((offset) => lengths.readUInt32BE(offset));
      const size = section + name + value;
      if (size === 0) break;
      if (size > MAX_ENTRY_BYTES) throw damaged(`an entry has more than ${MAX_ENTRY_BYTES} bytes`);
      const bytes = await take(size);
      yield {
        section: bytes.toString('utf8', 0, section),
        name: bytes.subarray(section, section + name),
        value: bytes.subarray(section + name),
      };
    }
    if ((await reader.take(1)).length > 0) throw damaged('it goes on after its end');
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    throw code?.startsWith('Z_') ? damaged(`it can't be decompressed (${message})`) : error;
  } finally {
    await reader.close();
  }
}

export async function verify(kind: BackupKind, packed: Bytes): Promise<void> {
  for await (const entry of unpack(kind, packed)) void entry;
}

export function damaged(how: string): EbbtideError {
  return new EbbtideError('invalid', `The backup is damaged: ${how}.`);
}

/** An unknown section is an error, because skipping it would silently lose data. */
export function unknownSection(): EbbtideError {
  return new EbbtideError('invalid', 'The backup has a part that only a newer Ebbtide can restore.');
}

function checkFirstLine(line: string, wanted: BackupKind): void {
  const [, format, kind = ''] = /^ebbtide-backup (\d+) (.*)\n$/.exec(line) ?? [];
  if (format !== undefined && !(Number(format) >= 1 && Number(format) <= NEWEST_FORMAT)) {
    throw new EbbtideError(
      'invalid',
      `The backup has format ${format}, and this version reads only formats 1 to ${NEWEST_FORMAT}. Use a newer Ebbtide.`,
    );
  }
  if (kind === wanted) return;
  throw new EbbtideError(
    'invalid',
    Object.hasOwn(RESTORED_BY, kind)
      ? `This is a backup of the kind "${kind}". \`${RESTORED_BY[kind as BackupKind]}\` restores it.`
      : 'This is not a backup.',
  );
}

/** A failure of the source reaches the reader, since the pipeline destroys the transform with it. */
async function* through(source: Bytes, transform: () => Transform): AsyncGenerator<Uint8Array> {
  yield* pipeline(Readable.from(source, { objectMode: false }), transform(), () => undefined) as Bytes;
}
