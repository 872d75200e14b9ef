import { parseSize, type ValueOf, type Vms } from '@ebbtide/market';
import { parseCloudConfig, type GuestSpec } from '@ebbtide/sandbox';
import type { Config } from './config';

export type Order = Pick<GuestSpec, 'cpus' | 'memoryMiB' | 'diskMiB' | 'cloudConfig'>;

const SMALLEST_MIB = 64;

/** The guest that a `compute.vm` asks for, or the reason why this bidder will never run it. */
export function readOrder(
  vm: ValueOf<typeof Vms>,
  largest: Config['largestGuest'],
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
    return {
      cpus,
      memoryMiB: mebibytes('mem', mem),
      diskMiB: mebibytes('disk', disk),
      cloudConfig: parseCloudConfig(user_data),
    };
  } catch (error) {
    return { unservable: (error as Error).message };
  }
}
