import * as z from 'zod';
import { decodeLimited } from './cbor';

/** A claim that a record was created or updated. It is not verified, so read the record from its author's PDS. */
export interface Hint {
  did: string;
  collection: string;
  rkey: string;
  /** The position in the stream, from which a later subscription can resume. */
  cursor: number;
}

export type Frame =
  | { kind: 'event'; cursor: number; hints: Hint[] }
  /** The server can't replay from the cursor that it was given, or is about to close the connection. */
  | { kind: 'error'; name: string }
  | { kind: 'unknown' };

/** The firehose's lexicon allows 200 operations in a commit. */
const MAX_OPERATIONS = 200;

const cursor = z.int().min(0);
const change = z.object({
  did: z.string().regex(/^did:[a-z]{1,32}:[\w.:%-]{1,256}$/),
  collection: z.string().max(317),
  rkey: z.string().regex(/^(?!\.\.?$)[\w.:~-]{1,512}$/),
});
const jetstreamEvent = z.object({
  time_us: cursor,
  did: z.string(),
  commit: z.object({ operation: z.string(), collection: z.string(), rkey: z.string() }).optional(),
});
const firehoseHeader = z.object({ op: z.int() });
const firehoseError = z.object({ error: z.string() });
const firehoseEvent = z.object({
  seq: cursor,
  repo: z.string().optional(),
  ops: z
    .array(z.object({ action: z.string(), path: z.string() }))
    .max(MAX_OPERATIONS)
    .default([]),
});

/** Jetstream sends JSON as text, and a firehose sends CBOR as binary. Never throws. */
export function readFrame(data: Buffer, isBinary: boolean): Frame {
  try {
    return isBinary ? readFirehose(data) : readJetstream(data);
  } catch {
    return { kind: 'unknown' };
  }
}

function readJetstream(data: Buffer): Frame {
  const { time_us, did, commit } = jetstreamEvent.parse(JSON.parse(data.toString()));
  return event(time_us, commit && commit.operation !== 'delete' ? [{ did, ...commit }] : []);
}

function readFirehose(data: Buffer): Frame {
  const [header, rest] = decodeLimited(data);
  const [body] = decodeLimited(rest);
  if (firehoseHeader.parse(header).op === -1)
    return { kind: 'error', name: firehoseError.parse(body).error.replace(/\W/g, '').slice(0, 64) };
  const { seq, repo, ops } = firehoseEvent.parse(body);
  const changes = ops
    .filter(({ action }) => action !== 'delete')
    .map(({ path }) => {
      const slash = path.indexOf('/');
      return { did: repo, collection: path.slice(0, Math.max(0, slash)), rkey: path.slice(slash + 1) };
    });
  return event(seq, changes);
}

function event(cursor: number, changes: unknown[]): Frame {
  const valid = changes.flatMap((each) => change.safeParse(each).data ?? []);
  return { kind: 'event', cursor, hints: valid.map((each) => ({ ...each, cursor })) };
}
