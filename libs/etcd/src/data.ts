import { base64, range, type EtcdConnection } from './connection';
import { FIRST_PAGE_KEYS, keyAfter, nextPageKeys } from './paging';

export interface KeyValue {
  key: Buffer;
  value: Buffer;
}

export interface StoredKeyValue extends KeyValue {
  /** Whether etcd removes the key when a lease ends. */
  leased: boolean;
}

interface RangeAnswer {
  header: { revision: string };
  kvs?: { key: string; value?: string; lease?: string }[];
  more?: boolean;
  count?: string;
}

/** By default, etcd accepts at most 128 operations and 1.5 MiB in one request. */
const PUTS_PER_BATCH = 100;
const BYTES_PER_BATCH = 1 << 20;

/** Reads and writes keys as `root`. Calls run concurrently. */
export class EtcdData {
  constructor(private readonly connection: EtcdConnection) {}

  async get(key: string): Promise<Buffer | undefined> {
    const [found] = (await this.range({ key: base64(key) })).kvs ?? [];
    return found && Buffer.from(found.value ?? '', 'base64');
  }

  async put(key: string, value: string | Uint8Array): Promise<void> {
    await this.connection.call('kv/put', { key: base64(key), value: base64(value) });
  }

  /** Every key under `<prefix>/`, in order, as it was at one revision. Holds one page in memory. */
  async *read(prefix: string, at?: string): AsyncGenerator<StoredKeyValue> {
    const whole = range(prefix);
    let [key, revision, limit, keysInRange] = [whole.key, at, FIRST_PAGE_KEYS, 0];
    for (;;) {
      const { header, kvs = [], more, count } = await this.range({ ...whole, key, revision, limit });
      revision ??= header.revision;
      keysInRange ||= Number(count);
      const page = kvs.map((each) => ({
        key: Buffer.from(each.key, 'base64'),
        value: Buffer.from(each.value ?? '', 'base64'),
        leased: !!each.lease,
      }));
      yield* page;
      const last = page.at(-1);
      if (!more || !last) return;
      key = base64(keyAfter(last.key));
      const bytes = page.reduce((sum, each) => sum + each.key.length + each.value.length, 0);
      limit = nextPageKeys({ keys: page.length, bytes }, keysInRange);
    }
  }

  /** Writes in batches, so a failure leaves some of the keys written. The keys must be unique. */
  async write(entries: AsyncIterable<KeyValue> | Iterable<KeyValue>): Promise<void> {
    const batch: object[] = [];
    let bytes = 0;
    const flush = async (): Promise<void> => {
      if (batch.length > 0) await this.connection.call('kv/txn', { success: batch.splice(0) });
      bytes = 0;
    };
    for await (const { key, value } of entries) {
      const size = key.length + value.length;
      if (batch.length === PUTS_PER_BATCH || bytes + size > BYTES_PER_BATCH) await flush();
      batch.push({ request_put: { key: base64(key), value: base64(value) } });
      bytes += size;
    }
    await flush();
  }

  private range(body: object): Promise<RangeAnswer> {
    return this.connection.call<RangeAnswer>('kv/range', body);
  }
}
