import { parseSize } from '@ebbtide/market';
import type { Config } from './config';

interface Size {
  cpus: number;
  memoryMiB: number;
}

export type Allocation = { address: string } | { full: string };

/** An address for one more guest, or the reason why the bidder has no capacity for it now. */
export function allocateAddress(
  asked: Size,
  held: (Size & { address: string })[],
  capacity: Config['capacity'],
  addresses: string[],
): Allocation {
  const taken = new Set(held.map(({ address }) => address));
  const address = addresses.find((each) => !taken.has(each));
  if (!address) return { full: 'it is full' };
  const full = whyFull(asked, held, capacity);
  return full === undefined ? { address } : { full };
}

export function whyFull(
  asked: Size,
  held: Size[],
  { guests, cpus, mem }: Config['capacity'],
): string | undefined {
  const total = (field: keyof Size): number => held.reduce((sum, guest) => sum + guest[field], asked[field]);
  if (held.length >= guests) return 'it is full';
  if (cpus !== undefined && total('cpus') > cpus) return 'too few of its CPUs are free';
  if (mem !== undefined && total('memoryMiB') > Number(parseSize(mem)))
    return 'too little of its memory is free';
  return undefined;
}
