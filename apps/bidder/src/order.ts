import { parseSize, type ValueOf, type Vms } from '@ebbtide/market';
import { readCloudConfig, type GuestSpec } from '@ebbtide/sandbox';
import * as z from 'zod';
import { SMALLEST_MIB, type Config } from './config';
import { isMap } from './config-file';

export interface Order extends Pick<GuestSpec, 'cpus' | 'memoryMiB' | 'diskMiB'> {
  /** A `#cloud-config`, as the requester wrote it. */
  userData: string;
  /** When the contract would end, if it began now. */
  expiresAt: string;
}

/** The market's default lifetime for a VM request that has no `expiresAt`. */
const DEFAULT_LIFETIME_MS = 86_400_000;
const time = z.iso.datetime({ offset: true });

/** The guest that a `compute.vm` asks for, or the reason why this bidder will never run it, with any driver. */
export function readOrder(
  vm: ValueOf<typeof Vms>,
  { largestGuest: largest, lifetimeMs }: Pick<Config, 'largestGuest' | 'lifetimeMs'>,
  now: number,
): Order | { unservable: string } {
  const mebibytes = (field: 'mem' | 'disk', asked: string): number => {
    const size = parseSize(asked);
    if (size !== undefined && size >= SMALLEST_MIB && size <= Number(parseSize(largest[field]))) return size;
    throw new Error(`${field} must be a size from ${SMALLEST_MIB}M to ${largest[field]}`);
  };
  try {
    const { cpus = 2, mem = '4G', disk = '10G', kind = 'vm', user_data = '' } = vm;
    if (kind !== 'vm' || vm['image'] || vm['nestedVirt'])
      throw new Error('kind, image and nestedVirt are not offered');
    if (cpus > largest.cpus) throw new Error(`cpus must be at most ${largest.cpus}`);
    if (!isMap(readCloudConfig(user_data))) throw new Error('user_data must be a map of settings');
    return {
      cpus,
      memoryMiB: mebibytes('mem', mem),
      diskMiB: mebibytes('disk', disk),
      userData: user_data,
      expiresAt: new Date(Math.min(askedEnd(vm.expiresAt, now), now + lifetimeMs)).toISOString(),
    };
  } catch (error) {
    return { unservable: (error as Error).message };
  }
}

function askedEnd(expiresAt: string | undefined, now: number): number {
  if (expiresAt === undefined) return now + DEFAULT_LIFETIME_MS;
  if (!time.safeParse(expiresAt).success)
    throw new Error('expiresAt must be a time such as 2030-01-31T12:00:00Z');
  if (Date.parse(expiresAt) <= now) throw new Error('expiresAt has passed');
  return Date.parse(expiresAt);
}
