import { afterAll, expect, it, jest } from '@jest/globals';
import { holdAuction } from './auction';

jest.useFakeTimers();
afterAll(() => void jest.useRealTimers());

type Bidder = { wait: number; askedAt?: number; bidsAt?: number; declinesAt?: number; awaited?: boolean };

async function run(bidders: Record<string, Bidder>, cancel = new AbortController()) {
  const start = Date.now();
  const entrants = Object.entries(bidders).map(([bidder, { wait, awaited = true }]) => ({
    bidder,
    expectedWaitMs: wait * 1_000,
    awaited,
  }));
  const solicit = (bidder: string, { asking }: any) =>
    new Promise<any>((resolve) => {
      const { bidsAt, declinesAt, askedAt = 0 } = bidders[bidder]!;
      setTimeout(asking, askedAt);
      if (bidsAt) setTimeout(resolve, bidsAt, { bidder });
      if (declinesAt) setTimeout(resolve, declinesAt, { bidder, kind: 'other', reason: 'full' });
    });
  const result = holdAuction(
    entrants,
    solicit,
    { bidWindowMs: 30_000, preferenceWindowMs: 2_000 },
    cancel.signal,
  ).then(({ winner, late }) => [winner?.bidder, Date.now() - start, late]);
  await jest.runAllTimersAsync();
  return result;
}

it.each<[string, Record<string, Bidder>, unknown[]]>([
  ['takes the best at once', { a: { wait: 5, bidsAt: 10 }, b: { wait: 60 } }, ['a', 10, []]],
  ['waits for no equal', { a: { wait: 6, bidsAt: 10 }, b: { wait: 5 } }, ['a', 10, []]],
  ['waits for a better one', { a: { wait: 60, bidsAt: 10 }, b: { wait: 5, bidsAt: 900 } }, ['b', 900, []]],
  [
    'only until that declines',
    { a: { wait: 60, bidsAt: 10 }, b: { wait: 5, declinesAt: 70 } },
    ['a', 70, []],
  ],
  [
    'and no longer than the window',
    { a: { wait: 60, bidsAt: 10 }, b: { wait: 5 }, c: { wait: 30, bidsAt: 1_500 } },
    ['c', 2_010, ['b']],
  ],
  [
    'nor for one that was late before',
    { a: { wait: 60, bidsAt: 10 }, b: { wait: 5, awaited: false } },
    ['a', 10, []],
  ],
  ['ends when all have declined', { a: { wait: 5, declinesAt: 10 } }, [undefined, 10, []]],
  [
    "does not count the time in a busy bidder's line",
    { a: { wait: 5, askedAt: 50_000, bidsAt: 60_000 } },
    ['a', 60_000, []],
  ],
  ['ends with the bid window', { a: { wait: 5 } }, [undefined, 30_000, ['a']]],
])('%s', async (_, bidders, expected) => {
  expect(await run(bidders)).toEqual(expected);
});

it('ends when it is cancelled', async () => {
  const cancel = new AbortController();
  setTimeout(() => cancel.abort(), 5);
  expect((await run({ a: { wait: 5 } }, cancel))[1]).toBe(5);
});
