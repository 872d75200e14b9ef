import { MAX_TIDE_POINTS } from '@ebbtide/sdk';
import { expect, it } from '@jest/globals';
import { levelOf, steadyPriceOf, withLevel } from './tide';

const BLANK: any = { months: [], nodes: [], counted: [] };
const EBB = levelOf(undefined, []);

it('adds a point only for a change, and remembers the peak', () => {
  expect(withLevel(BLANK, EBB, 0)).toBe(BLANK);
  const high = withLevel(BLANK, { ...EBB, pricePerHour: 3 }, 1_000);
  expect(withLevel(high, { ...EBB, pricePerHour: 3 }, 2_000)).toBe(high);
  expect(withLevel(high, EBB, 3_000)).toMatchObject({
    tide: [{ pricePerHour: 3 }, EBB],
    peakPricePerHour: 3,
  });
});

it('keeps a long old level and the newest ones, however many come between', () => {
  let record = withLevel(BLANK, { ...EBB, nodes: 7 }, 0);
  for (let count = 1; count <= 2_000; count++)
    record = withLevel(record, { ...EBB, demand: count }, 86_400_000 + count * 1_000);
  expect(record.tide).toHaveLength(MAX_TIDE_POINTS);
  expect(record.tide![0]).toMatchObject({ nodes: 7 });
  expect(record.tide!.slice(-3).map(({ demand }) => demand)).toEqual([1_998, 1_999, 2_000]);
});

it('counts a replacement node in the price, but does not add it to the replaced node in the peak', () => {
  const status = { phase: 'Running', steps: [{ step: 'receipt', at: '2026-01-01T00:00:00Z' }] };
  const claim = (name: string, replaces?: string[]): any => ({
    metadata: { name },
    spec: { shape: { cpu: 2, pricePerHour: 5 }, replaces },
    status,
  });
  const claims = [claim('old'), claim('new', ['old'])];
  expect([levelOf(undefined, claims).pricePerHour, steadyPriceOf(claims)]).toEqual([10, 5]);
});
