// A bundle's archive is one gzipped tar file. It is made of parts, each of which is a gzipped piece of that tar file
// and can be verified and unpacked on its own. It starts with an empty gzip member, whose comment lists the parts.
import * as fs from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { gzipSync } from 'node:zlib';
import { sha256OfFile } from '@ebbtide/files';

const FORMAT = 1;
/** The header of a gzip member that has a comment. */
const BEFORE_INDEX = Buffer.from('1f8b08100000000000ff', 'hex');
/** The comment's end, an empty block, and the checksum and length of nothing. */
const AFTER_INDEX = Buffer.from('0003000000000000000000', 'hex');
const INDEX_LIMIT_BYTES = 16_384;
/** The two empty blocks with which a tar archive ends. */
export const TAR_END = Buffer.alloc(1_024);

export interface BundlePart {
  sha256: string;
  length: number;
  /** Whether the agent and the kubelet can start without it. */
  late: boolean;
}

export interface BundleIndex {
  /** The hash of the whole archive, which names the bundle. */
  sha256: string;
  /** The first has the `xz` that unpacks the others. */
  parts: BundlePart[];
}

export interface StoredBundle extends BundleIndex {
  length: number;
  parts: (BundlePart & { start: number })[];
}

/** Joins gzipped pieces of a tar file, none of which has the tar file's end. */
export async function writeArchive(path: string, pieces: { file: string; late: boolean }[]): Promise<void> {
  const parts: BundlePart[] = [];
  for (const { file, late } of pieces)
    parts.push({ sha256: await sha256OfFile(file), length: fs.statSync(file).size, late });
  await pipeline(async function* () {
    yield Buffer.concat([BEFORE_INDEX, Buffer.from(JSON.stringify({ format: FORMAT, parts })), AFTER_INDEX]);
    for (const { file } of pieces) yield* fs.createReadStream(file, { highWaterMark: 2 ** 20 });
    yield gzipSync(TAR_END);
  }, fs.createWriteStream(path));
}

/** An archive that lists no parts is its own only part. */
export async function readArchive(path: string): Promise<StoredBundle> {
  const whole = { sha256: await sha256OfFile(path), length: fs.statSync(path).size };
  const head = await buffer(fs.createReadStream(path, { end: INDEX_LIMIT_BYTES - 1 }));
  if (!head.subarray(0, BEFORE_INDEX.length).equals(BEFORE_INDEX))
    return { ...whole, parts: [{ ...whole, start: 0, late: false }] };
  const indexEnd = head.indexOf(0, BEFORE_INDEX.length);
  let end = indexEnd + AFTER_INDEX.length;
  const parts = parseIndex(path, head.toString('utf8', BEFORE_INDEX.length, indexEnd)).map((part) => {
    end += part.length;
    return { ...part, start: end - part.length };
  });
  if (end > whole.length)
    throw new Error(`The node bundle ${path} is cut short: it has ${whole.length} of ${end} bytes.`);
  return { ...whole, parts };
}

function parseIndex(path: string, text: string): BundlePart[] {
  let index: { format?: unknown; parts?: BundlePart[] };
  try {
    index = { ...(JSON.parse(text) as object) };
  } catch (cause) {
    throw new Error(`The node bundle ${path} is damaged: its list of parts is not JSON.`, { cause });
  }
  const { format, parts } = index;
  if (format !== FORMAT)
    throw new Error(
      `The node bundle ${path} has format ${JSON.stringify(format)}, and this version reads only format ${FORMAT}.`,
    );
  // The hashes become words of a shell script.
  const isValid = ({ sha256, length }: BundlePart): boolean => /^[0-9a-f]{64}$/.test(sha256) && length > 0;
  if (!parts?.length || !parts.every(isValid))
    throw new Error(`The node bundle ${path} is damaged: each of its parts needs a hash and a length.`);
  return parts;
}
