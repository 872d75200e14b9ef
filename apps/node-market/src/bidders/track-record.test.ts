import { expect, it } from '@jest/globals';
import { expectedWaitMs, outcomesOf, trackRecord } from './track-record';

const at = (ms: number) => new Date(ms).toISOString();
const claim = (status: object): any => ({
  metadata: { creationTimestamp: at(0) },
  spec: {},
  status: { bidder: 'a', ...status },
});
const joinedIn = (ms: number, more = {}) =>
  claim({
    phase: 'Running',
    steps: [
      { step: 'accept', at: at(0) },
      { step: 'ready', at: at(ms) },
    ],
    ...more,
  });
const waitOf = (...claims: any[]) =>
  expectedWaitMs(trackRecord(claims.flatMap(outcomesOf).filter(({ bidder }) => bidder === 'a')));

it('ranks the quick before the slow, those before newcomers, and those before the unreliable', () => {
  const diedSoon = joinedIn(1_000, { phase: 'Lost', endedAt: at(9_000) });
  const waits = [
    waitOf(joinedIn(5_000)),
    waitOf(joinedIn(40_000)),
    waitOf(),
    waitOf(joinedIn(1_000), diedSoon),
    waitOf(claim({ phase: 'Failed' })),
  ];
  expect(waits).toEqual([5_000, 40_000, 60_000, 201_000, 360_000]);
});

it('counts a refused accept against the bidder that refused, and a price against nobody', () => {
  const passedOver = [
    { bidder: 'b', kind: 'refused' },
    { bidder: 'c', kind: 'priced' },
  ];
  expect(outcomesOf(joinedIn(7, { passedOver }))).toEqual([
    { bidder: 'b', at: 0 },
    { bidder: 'a', at: 0, joinMs: 7 },
  ]);
});

it('forgets all but the last twenty', () => {
  const outcomes = Array.from({ length: 25 }, (_, at) => ({
    bidder: 'a',
    at,
    joinMs: at < 5 ? undefined : 1,
  }));
  expect(trackRecord(outcomes)).toEqual({ stayed: 20, failed: 0, joinMs: 1 });
});
