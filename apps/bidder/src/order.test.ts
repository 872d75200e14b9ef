import { describe, expect, it } from '@jest/globals';
import { readOrder } from './order';

const order = (vm: object) =>
  readOrder(
    { role: 'node', user_data: '#cloud-config\nruncmd: [ls]', ...vm },
    { cpus: 4, mem: '8G', disk: '20G' },
  );

describe('readOrder', () => {
  it('fills in the sizes that are left out', () => {
    expect(order({})).toMatchObject({
      cpus: 2,
      memoryMiB: 4_096,
      diskMiB: 10_240,
      cloudConfig: { runcmd: ['ls'] },
    });
  });

  it('takes the largest guest', () => {
    expect(order({ cpus: 4, mem: '8192M', disk: '20G' })).toMatchObject({
      cpus: 4,
      memoryMiB: 8_192,
      diskMiB: 20_480,
    });
  });

  it.each<[object, string]>([
    [{ cpus: 5 }, 'cpus must be at most 4'],
    [{ mem: '8193M' }, 'mem must be a size from 64M to 8G'],
    [{ mem: '63M' }, 'mem must be'],
    [{ disk: '1.5G' }, 'disk must be'],
    [{ kind: 'deno' }, 'not offered'],
    [{ image: {} }, 'not offered'],
    [{ nestedVirt: true }, 'not offered'],
    [{ user_data: undefined }, '#cloud-config'],
  ])('says of %j: %s', (vm, reason) => {
    expect(order(vm)).toEqual({ unservable: expect.stringContaining(reason) });
  });
});
