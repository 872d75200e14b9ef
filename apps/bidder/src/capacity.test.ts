import { describe, expect, it } from '@jest/globals';
import { allocateAddress } from './capacity';

const size = { cpus: 2, memoryMiB: 1_024 };
const allocation = (capacity: object, addresses = ['a', 'b', 'c', 'd']) =>
  allocateAddress(
    size,
    ['a', 'c'].map((address) => ({ ...size, address })),
    { guests: 3, ...capacity },
    addresses,
  );

describe('findRoom', () => {
  it('gives the first free address to a guest that just fits', () => {
    expect(allocation({ cpus: 6, mem: '3G' })).toEqual({ address: 'b' });
  });

  it.each<[object, string]>([
    [{ guests: 2 }, 'it is full'],
    [{ guests: 1 }, 'it is full'],
    [{ cpus: 5 }, 'CPUs'],
    [{ mem: '3071M' }, 'memory'],
  ])('has none under %j', (capacity, reason) => {
    expect(allocation(capacity)).toEqual({ full: expect.stringContaining(reason) });
  });

  it('has none when the addresses are used up', () => {
    expect(allocation({}, ['a', 'c'])).toEqual({ full: 'it is full' });
  });
});
