import { Clock } from '@ebbtide/clock';
import { MEBIBYTE, type Cluster } from '@ebbtide/sdk';
import { describe, expect, it } from '@jest/globals';
import { HISTORY_MS } from '../etcd/history';
import { RecentWrites } from './recent-writes';
import { statusChangeOf, storageStatus, type StorageUsage } from './report';
import { letsDeletionsFinish, restrictionFor, startingRestriction, type Restriction } from './restriction';

const limit = 100 * MEBIBYTE;

/** A cluster whose status is what would be reported for this usage. */
function reported(usage: StorageUsage, storageLimit?: string): Cluster {
  const cluster = { spec: { storageLimit }, status: {} } as Cluster;
  return { ...cluster, status: { phase: 'Ready', ...storageStatus(cluster, usage, new Clock()) } };
}

describe('the restriction', () => {
  it.each<[number, number, Restriction | undefined, Restriction | undefined]>([
    [100, 200, undefined, undefined],
    [101, 0, undefined, 'OverLimit'],
    [100, 0, 'OverLimit', undefined],
    [301, 201, 'OverLimit', 'FarOverLimit'],
    [1, 201, undefined, 'WritingTooFast'],
    [1, 190, 'OverLimit', undefined],
    [1, 190, 'WritingTooFast', 'WritingTooFast'],
    [1, 179, 'WritingTooFast', undefined],
    [1, 390, 'WritingTooFast', 'WritingTooFast'],
    [301, 401, undefined, 'Frozen'],
    [1, 390, 'Frozen', 'Frozen'],
    [1, 359, 'Frozen', 'WritingTooFast'],
  ])('with %i MiB stored and %i written, after %s, is %s', (bytes, written, present, expected) => {
    expect(restrictionFor({ bytes: bytes * MEBIBYTE, written: written * MEBIBYTE, limit }, present)).toBe(
      expected,
    );
  });

  it.each<[Restriction, number, boolean]>([
    ['FarOverLimit', 500, true],
    ['FarOverLimit', 501, false],
    ['Frozen', 1, false],
  ])('%s, with %i MiB stored, lets deletions finish: %s', (restriction, bytes, expected) => {
    expect(letsDeletionsFinish(restriction, { bytes: bytes * MEBIBYTE, limit })).toBe(expected);
  });

  it('leaves a small limit room for heartbeats, and for a burst that overshoots', () => {
    expect(restrictionFor({ bytes: 30 * MEBIBYTE, written: 60 * MEBIBYTE, limit: MEBIBYTE })).toBe(
      'OverLimit',
    );
  });
});

describe('a control plane that starts', () => {
  it.each<[Restriction, number]>([
    ['OverLimit', limit + 1],
    ['FarOverLimit', 4 * limit],
    ['WritingTooFast', 1],
    ['Frozen', 1],
  ])('is %s if it was, unless the operator has given it room since', (restriction, bytes) => {
    expect(startingRestriction(reported({ bytes, limit, restriction }), limit)).toBe(restriction);
    expect(startingRestriction(reported({ bytes, limit, restriction }, '1Gi'), limit)).toBeUndefined();
  });

  it('is over a limit that was lowered while it slept', () => {
    expect(startingRestriction(reported({ bytes: limit, limit, restriction: undefined }), limit / 2)).toBe(
      'OverLimit',
    );
  });

  it('is free if it was never measured', () => {
    expect(startingRestriction({ spec: {}, status: {} } as Cluster, limit)).toBeUndefined();
  });
});

describe('recent writes', () => {
  it('drain by one allowance in the time of the history, and idle time is no credit', () => {
    const writes = new RecentWrites(0, 0);
    writes.add(3 * limit);
    expect(writes.level(limit, 10 * HISTORY_MS)).toBe(3 * limit);
    expect(writes.level(limit, 11 * HISTORY_MS)).toBe(limit);
    expect(writes.level(limit, 12 * HISTORY_MS)).toBe(0);
  });

  it('restrict for a bounded time, however large the burst', () => {
    const writes = new RecentWrites(0, 0);
    writes.add(1_000 * limit);
    expect(writes.level(limit, 0)).toBe(5 * limit);
  });
});

describe('the status', () => {
  const usage = { bytes: 500_000, limit, restriction: undefined };

  it.each<[Partial<StorageUsage>, string | undefined]>([
    [{ bytes: 501_000 }, undefined],
    [{ bytes: 600_000 }, 'size'],
    [{ limit: 2 * limit }, 'urgent'],
    [{ restriction: 'WritingTooFast' }, 'urgent'],
  ])('after %j needs an update of the kind %s', (change, expected) => {
    expect(statusChangeOf(reported(usage), { ...usage, ...change })).toBe(expected);
  });
});
