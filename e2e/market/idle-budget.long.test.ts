import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { beforeAll, expect, test } from '@jest/globals';

/** As docs/concepts/market.md states it. */
const CALLS_PER_MINUTE = 120;

let report: any;

// The real services run on the simulation's clock, in a process of their own.
beforeAll(async () => {
  const program = join(import.meta.dirname, '../../sim/idle.js');
  report = JSON.parse((await promisify(execFile)(process.execPath, [program])).stdout);
}, 300_000);

test.each(['idle', 'restarted', 'flooded', 'unreleased'])(
  'a requester with 200 contracts keeps polling, within the budget of each PDS: %s',
  (situation) => {
    expect(report.guests).toBe(200);
    expect(Math.max(...report[situation])).toBeLessThanOrEqual(CALLS_PER_MINUTE);
    expect(Math.max(...report[situation])).toBeGreaterThan(0);
  },
);

test('a stream brings an end, a bid and a receipt before any poll would', () => {
  expect(report.lost).toBe('Lost');
  expect(report.rentedInMs).toBeLessThan(1_000);
});
