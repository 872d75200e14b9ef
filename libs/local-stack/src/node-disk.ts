import { MEBIBYTE, toUnits } from '@ebbtide/sdk';
import type { DriverName } from './drivers';

/** A stack that has just started has room for this many guests, unless they have the smallest disk. */
const GUESTS = 16;
const SIZES = ['20Gi', '16Gi', '8Gi', '4Gi', '2Gi'];
/** A virtual machine's disk also holds its operating system. */
const SMALLEST = { sandbox: '1Gi', qemu: '4Gi' };

/** The disk of a local stack's guests. Their bidder reserves all of it, and few machines have `20Gi` for each node. */
export function nodeDiskFor(roomMiB: number, driver: DriverName = 'sandbox'): string {
  const smallest = SMALLEST[driver];
  const most = Math.max(toUnits(smallest), (roomMiB * MEBIBYTE) / GUESTS);
  return SIZES.find((size) => toUnits(size) <= most) ?? smallest;
}
