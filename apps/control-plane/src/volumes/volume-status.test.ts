import { describe, expect, it } from '@jest/globals';
import { MEBIBYTE, type Volume, type VolumeStatus } from '@ebbtide/sdk';
import { DISK_MISSING, RESTORE_LEASE_PREFIX, type ServerReport } from '@ebbtide/volumes';
import {
  IMAGE_MISSING,
  leasedUntil,
  mayCreateDisk,
  statusWhileServed,
  statusWhileStopped,
} from './volume-status';

const address = { host: '127.0.0.1', port: 1 };
const image = { size: 20, usedBytes: 5 };
const full = { reason: 'DiskFull', message: 'No room.' } as const;
const report = (more: Partial<ServerReport>) => ({ disk: { room: 1, total: 1 }, ...more });
const served = (status: VolumeStatus, more: Partial<ServerReport>) =>
  statusWhileServed({ status } as Volume, address, report(more));

describe('a served volume', () => {
  it('counts as created from its first image, and names what its server serves', () => {
    expect(served({ capacity: 30 }, { image, attachment: 'a' })).toEqual({
      capacity: 30,
      created: true,
      usedBytes: 5,
      server: { ...address, size: 20, attachment: 'a' },
    });
  });

  it.each<[string, VolumeStatus, Partial<ServerReport>, unknown[]]>([
    ['has yet to be made', {}, {}, [undefined, undefined]],
    ['has no room to be made', {}, { problem: full }, [undefined, full]],
    ['has gone', { created: true }, { problem: full }, [true, IMAGE_MISSING]],
    ['was put back', { created: true, problem: IMAGE_MISSING }, { image }, [true, undefined]],
  ])('tells whether it was created, and its problem, if its image %s', (_, status, more, expected) => {
    const { created, problem } = served(status, more);
    expect([created, problem]).toEqual(expected);
  });

  it.each([
    [10, 10.5, 10],
    [10, 11, 11],
    [1_000, 1_019, 1_000],
    [1_000, 980, 980],
  ])('that took %d MiB and now takes %d is noted with %d', (known, now, noted) => {
    const { usedBytes } = served(
      { usedBytes: known * MEBIBYTE },
      { image: { size: 1, usedBytes: now * MEBIBYTE } },
    );
    expect(usedBytes).toBe(noted * MEBIBYTE);
  });
});

it.each<[string, VolumeStatus, Partial<ServerReport> | undefined, VolumeStatus]>([
  ['takes its last report', { usedBytes: 4 }, { image, problem: full }, { created: true, usedBytes: 5 }],
  [
    'forgets a full disk',
    { created: true, usedBytes: 4, problem: full },
    undefined,
    { created: true, usedBytes: 4 },
  ],
  ['is not missing if it never was made', {}, {}, {}],
  ['is found missing', { created: true }, {}, { created: true, problem: IMAGE_MISSING }],
  [
    'stays missing',
    { created: true, problem: IMAGE_MISSING },
    undefined,
    { created: true, problem: IMAGE_MISSING },
  ],
  [
    'no longer tells a backup that its disk is missing',
    { created: true, problem: DISK_MISSING },
    undefined,
    { created: true, problem: IMAGE_MISSING },
  ],
  ['is found again', { created: true, problem: IMAGE_MISSING }, { image }, { created: true, usedBytes: 5 }],
])('a stopped volume has no server, and %s', (_, status, last, expected) => {
  const volume = { status: { ...status, server: { ...address, size: 20 } } } as Volume;
  expect(statusWhileStopped(volume, last && report(last))).toEqual(expected);
});

it.each([
  ['at first use', undefined, 'a', 9_000, true],
  ['for a restore', true, `${RESTORE_LEASE_PREFIX}a`, 9_000, true],
  ['for a restore whose lease ran out', true, `${RESTORE_LEASE_PREFIX}a`, 2_000, false],
  ['for a backup', true, 'a', 9_000, false],
])('whether a missing disk may be made %s', (_, created, id, until, expected) => {
  const volume = { spec: { transfers: { [id]: new Date(until).toISOString() } }, status: { created } };
  expect(mayCreateDisk(volume as Volume, 5_000)).toBe(expected);
});

it('a volume is leased until its last transfer ends', () => {
  const transfers = { a: new Date(9_000).toISOString(), b: new Date(2_000).toISOString() };
  expect([{ transfers }, {}].map((spec) => leasedUntil({ spec } as Volume))).toEqual([9_000, 0]);
});
