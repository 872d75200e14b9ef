import { base64, range, type EtcdConnection } from './connection';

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
}

const KEYS_A_LISTING = 512;
/** A value can have 1.5 MB, and its size isn't known before it is read. */
const VALUES_A_PAGE = 16;
/** The JSON gateway of etcd 3.4 passes on no answer over 4 MiB. */
const ALWAYS_FIT = 2;
/** etcd takes 128 operations and 1.5 MiB in one request. */
const PUTS_A_BATCH = 100;
const BYTES_A_BATCH = 1 << 20;

/** Reads and writes keys as `root`. No call waits for another. */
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
    let revision = at;
    for (let from = whole.key, more = true; more;) {
      // etcd walks the whole of a range to count it, so values are asked for in short ranges.
      const body = { ...whole, key: from, revision, keys_only: true };
      const listing =
        (await this.range({ ...body, limit: KEYS_A_LISTING }).catch(ifTooLarge)) ??
        (await this.range({ ...body, limit: ALWAYS_FIT }));
      revision ??= listing.header.revision;
      more = listing.more ?? false;
      const keys = (listing.kvs ?? []).map(({ key }) => key);
      from = after(keys.at(-1) ?? from);
      yield* this.valuesOf(keys, revision, VALUES_A_PAGE);
    }
  }

  /** Writes in batches, so a failure leaves some of the keys written. No key may come twice. */
  async write(entries: AsyncIterable<KeyValue> | Iterable<KeyValue>): Promise<void> {
    const batch: object[] = [];
    let bytes = 0;
    const flush = async (): Promise<void> => {
      if (batch.length > 0) await this.connection.call('kv/txn', { success: batch.splice(0) });
      bytes = 0;
    };
    for await (const { key, value } of entries) {
      const size = key.length + value.length;
      if (batch.length === PUTS_A_BATCH || bytes + size > BYTES_A_BATCH) await flush();
      batch.push({ request_put: { key: base64(key), value: base64(value) } });
      bytes += size;
    }
    await flush();
  }

  /** The keys are neighbours, in order. */
  private async *valuesOf(
    keys: string[],
    revision: string,
    pageSize: number,
  ): AsyncGenerator<StoredKeyValue> {
    for (let start = 0; start < keys.length; start += pageSize) {
      const wanted = keys.slice(start, start + pageSize);
      const reading = this.range({ key: wanted[0], range_end: after(wanted.at(-1) ?? ''), revision });
      const page = await (pageSize > ALWAYS_FIT ? reading.catch(ifTooLarge) : reading);
      if (!page) yield* this.valuesOf(wanted, revision, ALWAYS_FIT);
      for (const { key, value = '', lease } of page?.kvs ?? [])
        yield { key: Buffer.from(key, 'base64'), value: Buffer.from(value, 'base64'), leased: !!lease };
    }
  }

  private range(body: object): Promise<RangeAnswer> {
    return this.connection.call<RangeAnswer>('kv/range', body);
  }
}

/** The least key that is greater than this one. */
function after(key: string): string {
  return base64(Buffer.concat([Buffer.from(key, 'base64'), Buffer.of(0)]));
}

function ifTooLarge(error: Error): undefined {
  if (error.message.includes('larger than max')) return undefined;
  throw error;
}
