import { FIRST_PAGE_KEYS, keyAfter, nextPageKeys } from '../paging';
import { bytesIn, encodeField, fieldsOf, integerIn, without, type Field } from '../protobuf';
import { assertPresent, type Caller } from './grpc';
import { ReadBudget, type Clock } from './read-budget';
import { Semaphore } from './semaphore';

// The numbers of fields in etcd's rpc.proto and kv.proto.
const REQUEST = { key: 1, rangeEnd: 2, limit: 3, revision: 4, serializable: 7, keysOnly: 8, countOnly: 9 };
const RESPONSE = { header: 1, kvs: 2, more: 3, count: 4 };
const HEADER = { revision: 3 };
const KEY_VALUE = { key: 1, value: 5 };

/** Counting one key takes etcd about as long as sending this many bytes. */
const BYTES_PER_COUNTED_KEY = 32;
/** A response is buffered before it is sent, so only one list at a time may grow past this size. */
const LARGE_BYTES = 2 * 2 ** 20;

type Call = (request: Buffer) => Promise<Buffer>;

/** A class of reads that share a concurrency limit and a rate limit. */
class ReadPool {
  private readonly slots: Semaphore;

  constructor(
    atOnce: number,
    private readonly budget: ReadBudget,
  ) {
    this.slots = new Semaphore(atOnce);
  }

  async read(request: Buffer, call: Call, caller: Caller): Promise<{ fields: Field[]; bytes: number }> {
    using held = new DisposableStack();
    held.use(await this.slots.acquire());
    await this.budget.untilAvailable();
    assertPresent(caller);
    const answer = await call(request);
    const fields = fieldsOf(answer);
    this.budget.charge(answer.length + Number(integerIn(fields, RESPONSE.count)) * BYTES_PER_COUNTED_KEY);
    return { fields, bytes: answer.length };
  }
}

/** Answers one cluster's Range calls as etcd would, but reads from etcd in small pages and at a limited rate. */
export class RangeReader {
  /** Gets have their own limits, so that a node's heartbeat never waits for a list. */
  private readonly gets: ReadPool;
  private readonly lists: ReadPool;
  private readonly largeLists = new Semaphore(1);

  constructor(bytesPerSecond: number, clock: Clock) {
    this.gets = new ReadPool(8, new ReadBudget(bytesPerSecond, clock));
    this.lists = new ReadPool(4, new ReadBudget(bytesPerSecond, clock));
  }

  /**
   * `send` receives the response in parts. A caller that leaves stops a list only between pages, or
   * etcd would do work that is not charged to the rate limit.
   */
  async answer(
    request: Buffer,
    call: Call,
    send: (parts: Buffer[]) => Promise<void>,
    caller: Caller,
  ): Promise<void> {
    const query = fieldsOf(request);
    const isList = bytesIn(query, REQUEST.rangeEnd).length > 0;
    if (!isList || !canBePaged(query)) {
      const { fields } = await (isList ? this.lists : this.gets).read(request, call, caller);
      return await send(without(fields));
    }

    using held = new DisposableStack();
    // Drop `keysOnly`: etcd reads the values anyway, and their size is needed to charge the rate limit.
    const kept = without(query, REQUEST.key, REQUEST.limit, REQUEST.revision, REQUEST.keysOnly);
    const partOf = integerIn(query, REQUEST.keysOnly) ? withoutValue : ({ encoded }: Field) => encoded;
    const limit = Number(integerIn(query, REQUEST.limit));
    const parts: Buffer[] = [];
    let [from, revision] = [bytesIn(query, REQUEST.key), integerIn(query, REQUEST.revision)];
    let [pageKeys, wanted, size] = [FIRST_PAGE_KEYS, limit > 0 ? limit : Infinity, 0];
    let first: Field[] | undefined;
    for (;;) {
      const page = Buffer.concat([
        encodeField(REQUEST.key, from),
        encodeField(REQUEST.limit, BigInt(Math.min(pageKeys, wanted))),
        encodeField(REQUEST.revision, revision > 0n ? revision : 0n),
        ...kept,
      ]);
      const { fields, bytes } = await this.lists.read(page, call, caller);
      first ??= fields;
      const kvs = fields.filter(({ number }) => number === RESPONSE.kvs);
      for (const kv of kvs) parts.push(partOf(kv));
      wanted -= kvs.length;
      const more = integerIn(fields, RESPONSE.more);
      if (!more || wanted <= 0)
        return await send([
          ...without(first, RESPONSE.kvs, RESPONSE.more),
          ...parts,
          encodeField(RESPONSE.more, more),
        ]);

      if (revision <= 0n) revision = integerIn(fieldsOf(bytesIn(first, RESPONSE.header)), HEADER.revision);
      from = keyAfter(bytesIn(fieldsOf(bytesIn(kvs, RESPONSE.kvs)), KEY_VALUE.key));
      pageKeys = nextPageKeys({ keys: kvs.length, bytes }, Number(integerIn(first, RESPONSE.count)));
      if (size <= LARGE_BYTES && (size += bytes) > LARGE_BYTES) held.use(await this.largeLists.acquire());
    }
  }
}

/** Counts can't be paged. Nor can sorted or filtered lists, which API servers never request. */
function canBePaged(query: Field[]): boolean {
  const plain = Object.values(REQUEST).filter((number) => number !== REQUEST.countOnly);
  return query.every(({ number }) => plain.includes(number));
}

function withoutValue(kv: Field): Buffer {
  const fields = fieldsOf(bytesIn([kv], RESPONSE.kvs));
  return encodeField(RESPONSE.kvs, Buffer.concat(without(fields, KEY_VALUE.value)));
}
