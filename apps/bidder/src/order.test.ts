import { describe, expect, it } from '@jest/globals';
import { readOrder } from './order';

const order = (vm: object, hours = 24) =>
  readOrder(
    { role: 'node', user_data: '#cloud-config\nruncmd: [ls]', ...vm },
    { largestGuest: { cpus: 4, mem: '8G', disk: '20G' }, lifetimeMs: hours * 3_600_000 },
    Date.parse('2030-01-01T00:00:00Z'),
  );

describe('readOrder', () => {
  it('fills in the sizes that are left out', () => {
    expect(order({})).toMatchObject({
      cpus: 2,
      memoryMiB: 4_096,
      diskMiB: 10_240,
      userData: '#cloud-config\nruncmd: [ls]',
    });
  });

  it('takes the largest guest', () => {
    expect(order({ cpus: 4, mem: '8192M', disk: '20G' })).toMatchObject({
      cpus: 4,
      memoryMiB: 8_192,
      diskMiB: 20_480,
    });
  });

  it.each([
    [undefined, 1, '2030-01-01T01:00:00.000Z'],
    [undefined, 72, '2030-01-02T00:00:00.000Z'],
    ['2030-01-03T00:00:00Z', 72, '2030-01-03T00:00:00.000Z'],
    ['2030-01-03T00:00:00Z', 24, '2030-01-02T00:00:00.000Z'],
    ['2030-01-01T03:00:00.123456789+02:00', 24, '2030-01-01T01:00:00.123Z'],
  ])('ends a guest that asks for %s, under a lifetime of %dh, at %s', (asked, hours, expiresAt) => {
    expect(order({ expiresAt: asked }, hours)).toMatchObject({ expiresAt });
  });

  it.each<[object, string]>([
    [{ expiresAt: '2030-01-01T00:00:00Z' }, 'expiresAt has passed'],
    [{ expiresAt: '2031' }, 'expiresAt must be'],
    [{ expiresAt: '2031-02-30T00:00:00Z' }, 'expiresAt must be'],
    [{ expiresAt: '2031-01-01T00:00:00' }, 'expiresAt must be'],
    [{ cpus: 5 }, 'cpus must be at most 4'],
    [{ mem: '8193M' }, 'mem must be a size from 64M to 8G'],
    [{ mem: '63M' }, 'mem must be'],
    [{ disk: '1.5G' }, 'disk must be'],
    [{ kind: 'deno' }, 'not offered'],
    [{ image: {} }, 'not offered'],
    [{ nestedVirt: true }, 'not offered'],
    [{ user_data: undefined }, '#cloud-config'],
    [{ user_data: '#cloud-config\n- ls' }, 'must be a map'],
  ])('says of %j: %s', (vm, reason) => {
    expect(order(vm)).toEqual({ unservable: expect.stringContaining(reason) });
  });
});
