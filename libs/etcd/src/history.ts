import { jsonLines } from '@ebbtide/sdk';
import { range, type EtcdConnection } from './connection';

/** The effect of some writes on the keys under a prefix, in bytes of keys and values. */
export interface Growth {
  /** The change in their total size. Negative if they shrank. */
  grown: number;
  /** The bytes that were added to etcd's history, which it keeps until the next compaction. */
  written: number;
}

interface Version {
  key: string;
  value?: string;
  version?: string;
}

export interface WatchedEvent {
  type?: 'DELETE';
  kv: Version;
  prev_kv?: Version;
}

interface WatchAnswer {
  result?: {
    header: { revision: string };
    canceled?: boolean;
    cancel_reason?: string;
    events?: WatchedEvent[];
  };
  error?: { message?: string };
}

/** Without this header, a partitioned etcd member keeps a watch open but sends no events. */
const NEEDS_LEADER = { 'grpc-metadata-hasleader': 'true' };

/** Watches and compacts an etcd's revisions, as `root`. */
export class EtcdHistory {
  constructor(private readonly connection: EtcdConnection) {}

  async revision(): Promise<string> {
    const body = { key: 'AA==', count_only: true };
    return (await this.connection.call<{ header: { revision: string } }>('kv/range', body)).header.revision;
  }

  /** Compacts the history up to `revision`. It is not an error if that has already been done. */
  async compact(revision: string): Promise<void> {
    const token = await this.connection.signIn();
    await this.connection.post('kv/compaction', { revision }, token, /has been compacted/);
  }

  /** Watches a prefix until it fails or the signal aborts. `onStart` receives the revision after which events begin. */
  async *follow(
    prefix: string,
    signal: AbortSignal,
    onStart: (revision: string) => void,
  ): AsyncGenerator<Growth> {
    // `prev_kv` gives size changes without remembering each key, and `fragment` bounds the size of one response.
    const body = { create_request: { ...range(prefix), prev_kv: true, fragment: true } };
    const response = await this.connection.open(
      'watch',
      body,
      await this.connection.signIn(),
      signal,
      NEEDS_LEADER,
    );
    response.socket.setKeepAlive(true, 10_000);
    let started = false;
    for await (const { result, error } of jsonLines<WatchAnswer>(response)) {
      if (!result || result.canceled)
        throw new Error(`etcd ended a watch: ${result?.cancel_reason ?? error?.message ?? 'it fell behind'}`);
      if (!started) onStart(result.header.revision);
      started = true;
      if (result.events) yield growthOf(result.events);
    }
    throw new Error('etcd closed a watch.');
  }
}

export function growthOf(events: WatchedEvent[]): Growth {
  const growth = { grown: 0, written: 0 };
  for (const { type, kv, prev_kv: previous } of events) {
    if (!previous && kv.version !== '1')
      throw new Error('etcd no longer has the value that a write replaced.');
    growth.written += sizeOf(kv);
    growth.grown += (type === 'DELETE' ? 0 : sizeOf(kv)) - (previous ? sizeOf(previous) : 0);
  }
  return growth;
}

function sizeOf({ key, value = '' }: Version): number {
  return Buffer.byteLength(key, 'base64') + Buffer.byteLength(value, 'base64');
}
