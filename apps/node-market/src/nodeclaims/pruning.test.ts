import { describe, expect, it } from '@jest/globals';
import { freeName } from './numbering';
import { prune } from './pruning';

const WEEK = 7 * 86_400_000;
const claim = (sequence: number, { number = sequence, teardown = 'Done' } = {}): any => ({
  metadata: { name: `shop-node${number}` },
  spec: { sequence },
  status: { teardown, endedAt: new Date(sequence).toISOString() },
});
const sequences = (claims: any[]) => claims.map(({ spec }) => spec.sequence).sort((a, b) => a - b);

describe('pruning', () => {
  it('keeps the newest hundred', () => {
    const claims = Array.from({ length: 102 }, (_, index) => claim(index + 1));
    expect(sequences(prune(claims, 200).remove)).toEqual([1, 2]);
  });

  it('deletes a NodeClaim a week after its end, by a timer, and none whose teardown is unfinished', () => {
    const claims = [claim(1, { teardown: 'Started' }), claim(2), claim(3), claim(4)];
    expect(prune(claims, WEEK + 1)).toEqual({ remove: [], next: WEEK + 2 });
    expect(prune(claims, WEEK + 2)).toEqual({ remove: [claims[1]], next: WEEK + 3 });
  });

  it("keeps a NodeClaim that excludes its bidder for its guest's architecture", () => {
    const claims = [claim(1), claim(2), claim(3)];
    claims[0].status.unsupportedArchitecture = 'arm64';
    expect(sequences(prune(claims, 2 * WEEK).remove)).toEqual([2]);
  });

  it('frees no number, even where a later NodeClaim took a lower one', () => {
    const claims = [claim(1, { number: 2 }), claim(2, { number: 3 }), claim(3, { number: 1 })];
    const { remove } = prune(claims, 2 * WEEK);
    expect(sequences(remove)).toEqual([1]);
    expect(
      freeName(
        'shop',
        claims.filter((each) => !remove.includes(each)),
        [],
      ),
    ).toBe('shop-node4');
  });
});
