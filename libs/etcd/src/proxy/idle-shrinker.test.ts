import { expect, it } from '@jest/globals';
import { IdleShrinker } from './idle-shrinker';

const MIB = 2 ** 20;

/** The indexes of the samples after which the heap is shrunk. Each sample is the total allocated, in MiB. */
function shrinks(heldMib: number, samples: number[]): number[] {
  const shrinker = new IdleShrinker();
  return samples.flatMap((total, index) =>
    shrinker.isDue({ allocated: total * MIB, held: heldMib * MIB }) ? [index] : [],
  );
}

const steady = (mibPerSample: number) => Array.from({ length: 100 }, (_, i) => 5_000 + i * mibPerSample);

it('shrinks the heap once after the start, and once after each later period of work', () => {
  expect(shrinks(80, [330, 331, 332, 333, 400, 500, 501, 502])).toEqual([1, 6]);
});

it('never shrinks the heap of a busy API server', () => {
  expect(shrinks(80, steady(11))).toEqual([]);
});

it('shrinks a larger heap less often, at the same rate of allocation', () => {
  expect(shrinks(1_000, steady(9))).toEqual([1, 29, 57, 85]);
  expect(shrinks(4_000, steady(9))).toEqual([1]);
});

it('starts anew when the API server has been restarted', () => {
  expect(shrinks(80, [5_000, 5_001, 330, 331])).toEqual([1, 3]);
});
