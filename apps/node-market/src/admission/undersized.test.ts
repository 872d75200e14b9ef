import { expect, it } from '@jest/globals';
import { whyUndersized } from './undersized';

it.each([
  [2, 4_096, false],
  [2, 3_830, false],
  [8, 9_000, false],
  [1, 4_096, true],
  [2, 3_072, true],
])('a guest with %d CPUs and %d MiB is short of 2 and 4Gi: %s', (cpus, mebibytes, short) => {
  const shape = { name: 's', cpu: 2, memory: '4Gi', pods: 1, pricePerHour: 1 };
  expect(whyUndersized(shape, { cpu: cpus * 1_000, memory: mebibytes * 2 ** 20 }) !== undefined).toBe(short);
});
