import { expect, it } from '@jest/globals';
import { leftFreeOf } from '@ebbtide/sandbox';
import { reserveOf } from '@ebbtide/volumes';
import { nodeDiskFor } from './node-disk';

it.each([
  [0, 'sandbox', '1Gi'],
  [0, 'qemu', '4Gi'],
  [32 * 1_024 - 1, 'sandbox', '1Gi'],
  [32 * 1_024, 'sandbox', '2Gi'],
  [128 * 1_024, 'qemu', '8Gi'],
  [4_000 * 1_024, 'sandbox', '20Gi'],
] as const)('with room for %d MiB, a %s guest gets %s', (roomMiB, driver, disk) => {
  expect(nodeDiskFor(roomMiB, driver)).toBe(disk);
});

it.each([1, 20, 80, 4_000])('guests leave room for volumes and backups on a disk of %d GiB', (size) => {
  expect(leftFreeOf(size * 2 ** 30)).toBeGreaterThan(2 * reserveOf(size * 2 ** 30, undefined));
});
