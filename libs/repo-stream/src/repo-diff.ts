import { CarBufferReader } from '@ipld/car/buffer-reader';
import { CID } from 'multiformats/cid';
import * as z from 'zod';
import { decodeLimited } from './cbor';

export interface RepoDiff {
  /** The repository's revision. Undefined if nothing has changed. */
  rev: string | undefined;
  /** Each value is decoded only when it is read, so that a large diff is never in memory as objects. */
  records: { collection: string; rkey: string; cid: string; read(): unknown }[];
}

const TID_DIGITS = '234567abcdefghijklmnopqrstuvwxyz';
export const revSchema = z.string().regex(/^[2-7a-z]{13}$/);

const commit = z.object({ rev: revSchema });
const typed = z.object({ $type: z.string() });
/** A node of the repository's tree. An entry's key is the first `p` characters of the key before it, and then `k`. */
const treeNode = z.object({
  e: z.array(z.object({ p: z.int().min(0), k: z.instanceof(Uint8Array), v: z.unknown() })),
});
const MAX_PATH_LENGTH = 1_024;

/** The revision that a repository would have given a commit at that time. Revisions sort as their times do. */
export function revAt(timeMs: number): string {
  const digits = ((BigInt(Math.floor(timeMs)) * 1_000n) << 10n).toString(32).padStart(13, '0');
  return digits.replace(/./g, (digit) => TID_DIGITS.charAt(parseInt(digit, 32)));
}

/**
 * Finds the records of some collections in the answer of `com.atproto.sync.getRepo` with `since`, which holds the blocks
 * that were added after that revision. Throws if the answer is malformed, or has such a record without its key.
 */
export function readRepoDiff(car: Uint8Array, collections: readonly string[]): RepoDiff {
  const reader = CarBufferReader.fromBytes(car);
  const root = reader.getRoots()[0]?.toString();
  const written = new Map<string, Uint8Array>();
  const paths = new Map<string, string>();
  let rev: string | undefined;
  for (const { cid, bytes } of reader.blocks()) {
    const value = decodeOrSkip(bytes);
    const type = typed.safeParse(value).data?.$type;
    if (cid.toString() === root) rev = commit.parse(value).rev;
    else if (type === undefined) for (const [target, path] of entriesOf(value)) paths.set(target, path);
    else if (collections.includes(type)) written.set(cid.toString(), bytes);
  }
  const records = [...written].map(([cid, bytes]) => {
    const [, collection, rkey] = /^([\w.-]+)\/([\w.:~-]{1,512})$/.exec(paths.get(cid) ?? '') ?? [];
    if (!collection || !rkey) throw new Error(`The record ${cid} has no key.`);
    return { collection, rkey, cid, read: () => decodeOrSkip(bytes) };
  });
  return { rev, records };
}

function* entriesOf(value: unknown): Generator<[cid: string, path: string]> {
  let path = '';
  for (const { p, k, v } of treeNode.safeParse(value).data?.e ?? []) {
    path = (path.slice(0, p) + Buffer.from(k).toString()).slice(0, MAX_PATH_LENGTH);
    const target = CID.asCID(v);
    if (target) yield [target.toString(), path];
  }
}

/** A repository also holds other applications' records, which may be too large to decode. */
function decodeOrSkip(bytes: Uint8Array): unknown {
  try {
    return decodeLimited(bytes)[0];
  } catch {
    return undefined;
  }
}
