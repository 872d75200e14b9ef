import { expect, it } from '@jest/globals';
import { PodCount } from './pod-count';

function after(...changes: number[]) {
  const count = new PodCount();
  for (const change of changes) count.add(change);
  return count;
}

it.each([
  ['a fall from 7,200 pods to 3,000', [7_200, -4_200], true],
  ['a fall in several steps', [2_000, -500, -500], true],
  ['the loss of every pod of a small installation', [999, -999], false],
  ['a fall of a tenth in a large one', [30_000, -3_000], false],
  ['pods that are replaced', [5_000, -900, 900, -900, 900], false],
  ['a fall after which the pods came back', [5_000, -4_000, 4_000], false],
])('judges %s', (_, changes, hasFallen) => {
  expect(after(...changes).hasFallen).toBe(hasFallen);
});

it('measures the next fall from the count at the last collection', () => {
  const count = after(7_200, -4_200);
  count.resetPeak();
  count.add(-999);
  expect(count.hasFallen).toBe(false);
  count.add(-1);
  expect(count.hasFallen).toBe(true);
});
