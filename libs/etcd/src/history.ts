import { jsonLines } from '@ebbtide/sdk';
import { range, type EtcdConnection } from './connection';

/** What some writes did to the keys under a prefix, in bytes of keys and values. */
export interface Growth {
  /** Less than 0 if they shrank. */
  grown: number;
  /** What etcd now keeps in addition, until it is compacted. */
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

/** Without it, a member that is cut off from the others keeps a watch open, and silent. */
const NEEDS_LEADER = { 'grpc-metadata-hasleader': 'true' };

/** Follows and trims an etcd's revisions, as `root`. */
export class EtcdHistory {
  constructor(private readonly connection: EtcdConnection) {}

  async revision(): Promise<string> {
    const body = { key: 'AA==', count_only: true };
    return (await this.connection.call<{ header: { revision: string } }>('kv/range', body)).header.revision;
  }

  /** Drops the versions that were replaced by then. It is fine if someone else has. */
  async compact(revision: string): Promise<void> {
    const token = await this.connection.signIn();
    await this.connection.post('kv/compaction', { revision }, token, /has been compacted/);
  }

  /** Tells `onStart` the revision after which it follows, and ends only by failing or with the signal. */
  async *follow(
    prefix: string,
    signal: AbortSignal,
    onStart: (revision: string) => void,
  ): AsyncGenerator<Growth> {
    // With each key's previous value, a sum needs no memory of the keys. Fragments bound one answer's size.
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
