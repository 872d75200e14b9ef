import { expect, it } from '@jest/globals';
import { bytesIn, encodeField, fieldsOf, integerIn } from '../protobuf';
import { RangeReader } from './range-reader';

const MIB = 2 ** 20;
const RATE = 32 * MIB;
const keyOf = (index: number) => Buffer.from(`/a/${String(index).padStart(6, '0')}`);
const LIST = Buffer.concat([encodeField(1, Buffer.from('/a/')), encodeField(2, Buffer.from('/a0'))]);

/** A reader of values of these sizes, on a clock that only its own waits move. Each answer has a later revision. */
function readerOf(sizes: number[]) {
  let now = 0;
  const clock = { now: () => now, sleep: async (ms: number) => void (now += ms) };
  const reader = new RangeReader(RATE, clock);
  const keys = sizes.map((_, index) => keyOf(index));
  const pages: { at: number; bytes: number; revision: bigint }[] = [];
  const callEtcd = async (request: Buffer) => {
    const requestFields = fieldsOf(request);
    const from = keys.findIndex((key) => key.compare(bytesIn(requestFields, 1)) >= 0);
    const count = bytesIn(requestFields, 2).length > 0 ? sizes.length - from : 1;
    const taken = sizes.slice(from, from + Math.min(count, Number(integerIn(requestFields, 3)) || count));
    const answer = Buffer.concat([
      encodeField(1, encodeField(3, BigInt(100 + pages.length))),
      ...taken.map((size, index) =>
        encodeField(
          2,
          Buffer.concat([encodeField(1, keys[from + index]!), encodeField(5, Buffer.alloc(size))]),
        ),
      ),
      encodeField(3, BigInt(taken.length < count)),
      encodeField(4, BigInt(count)),
    ]);
    pages.push({ at: now, bytes: answer.length, revision: integerIn(requestFields, 4) });
    return answer;
  };
  const read = async (request: Buffer, caller = { closed: false, destroyed: false }) => {
    let values = 0;
    const send = async (parts: Buffer[]) => void (values = parts.filter(([tag]) => tag === 0x12).length);
    await reader.answer(request, callEtcd, send, caller);
    return values;
  };
  return { read, pages };
}

it('reads four large lists in small pages, at no more than the rate', async () => {
  const { read, pages } = readerOf(Array(40).fill(MIB));
  expect(await Promise.all([LIST, LIST, LIST, LIST].map((list) => read(list)))).toEqual([40, 40, 40, 40]);
  expect(Math.max(...pages.map(({ bytes }) => bytes))).toBeLessThan(5 * MIB);
  let sent = 0;
  for (const { at, bytes } of pages) {
    expect(sent).toBeLessThan(20 * MIB + (RATE * at) / 1_000);
    sent += bytes;
  }
});

it("reads every page at the first one's revision", async () => {
  const { read, pages } = readerOf(Array(100).fill(10));
  await read(LIST);
  expect(pages.map(({ revision }) => revision)).toEqual([0n, 100n, 100n, 100n]);
});

it('needs few pages for very many small values', async () => {
  const { read, pages } = readerOf(Array(10_000).fill(100));
  expect(await read(LIST)).toBe(10_000);
  expect(pages.length).toBeLessThan(70);
});

it('charges a list of keys for the values that etcd reads', async () => {
  const { read, pages } = readerOf(Array(40).fill(MIB));
  await read(Buffer.concat([LIST, encodeField(8, 1n)]));
  expect(pages.at(-1)!.at).toBeGreaterThan(900);
});

it('does not make one key wait for what lists have spent, and slows repeated reads of a large one', async () => {
  const { read, pages } = readerOf(Array(12).fill(MIB));
  await read(LIST);
  const listed = pages.at(-1)!.at;
  await read(encodeField(1, keyOf(0)));
  expect(pages.at(-1)!.at).toBe(listed);
  for (let round = 0; round < 40; round++) await read(encodeField(1, keyOf(0)));
  expect(pages.at(-1)!.at - listed).toBeGreaterThan(900);
});

it('stops a list whose caller has gone, and lets the next one in', async () => {
  const { read, pages } = readerOf(Array(20).fill(MIB));
  const gone = {
    destroyed: false,
    get closed() {
      return pages.length >= 3;
    },
  };
  await expect(read(LIST, gone)).rejects.toThrow();
  expect(pages).toHaveLength(3);
  expect(await read(LIST)).toBe(20);
});
