import { parseSize } from '@ebbtide/market';
import type { Config } from './config';

interface Size {
  cpus: number;
  memoryMiB: number;
}

export type Room = { address: string } | { full: string };

/** An address for one more guest beside those that are held, or the reason why there is no room now. */
export function findRoom(
  asked: Size,
  held: (Size & { address: string })[],
  { guests, cpus, mem }: Config['capacity'],
  addresses: string[],
): Room {
  const total = (field: keyof Size): number => held.reduce((sum, guest) => sum + guest[field], asked[field]);
  const taken = new Set(held.map(({ address }) => address));
  const address = addresses.find((each) => !taken.has(each));
  if (!address || held.length >= guests) return { full: 'it is full' };
  if (cpus !== undefined && total('cpus') > cpus) return { full: 'too few of its CPUs are free' };
  if (mem !== undefined && total('memoryMiB') > Number(parseSize(mem)))
    return { full: 'too little of its memory is free' };
  return { address };
}
