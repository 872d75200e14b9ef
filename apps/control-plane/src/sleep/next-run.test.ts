import { expect, it } from '@jest/globals';
import { nextRunOf } from './next-run';
import { wakeTimes } from './wake-times';

function next(schedule: string, after: string, spec = {}, notBefore = 0) {
  const job: any = { metadata: { creationTimestamp: `${after}Z` }, spec: { schedule, ...spec } };
  const time = nextRunOf(job, notBefore);
  return time && new Date(time).toISOString().slice(0, 16);
}

// 1 January 2030 is a Tuesday.
it.each([
  ['* * * * *', '2030-01-01T00:01'],
  ['*/20 9-17 * * *', '2030-01-01T09:00'],
  ['5/15 * * * *', '2030-01-01T00:05'],
  ['30,10 4 ? FEB sun', '2030-02-03T04:10'],
  ['0 0 13 * 5', '2030-01-04T00:00'],
  ['0 0 */10 * 5', '2030-01-04T00:00'],
  ['0 0 29 2 *', '2032-02-29T00:00'],
  ['0 0 30 2 *', undefined],
  ['@weekly', '2030-01-06T00:00'],
  ['@every 1h30m', '2030-01-01T01:30'],
  ['CRON_TZ=Asia/Tokyo 0 10 * * *', '2030-01-01T01:00'],
])('%s is next due at %s', (schedule, expected) => {
  expect(next(schedule, '2030-01-01T00:00:00')).toBe(expected);
});

it.each([
  ['Asia/Kathmandu', '0 0 * * *', '2030-01-01T00:00', '2030-01-01T18:15'],
  ['Pacific/Kiritimati', '0 0 2 * *', '2030-01-01T00:00', '2030-01-01T10:00'],
  // A time that the clock skips is not run, and one that it repeats is run twice.
  ['America/New_York', '30 2 * * *', '2030-03-09T12:00', '2030-03-11T06:30'],
  ['America/New_York', '30 1 * * *', '2030-11-03T00:00', '2030-11-03T05:30'],
  ['America/New_York', '30 1 * * *', '2030-11-03T05:30', '2030-11-03T06:30'],
])('in %s, %s after %s is due at %s', (timeZone, schedule, after, expected) => {
  expect(next(schedule, after, { timeZone })).toBe(expected);
});

it('passes over suspended jobs and skipped runs, and guesses at nothing', () => {
  const from = '2030-01-01T00:00:00';
  expect(next('@daily', from, { suspend: true })).toBeUndefined();
  expect(next('@every 1h', from, {}, Date.parse('2030-01-02T00:10Z'))).toBe('2030-01-02T01:00');
  expect(() => next('@daily', from, { timeZone: 'Mars/Olympus' })).toThrow('time zone');
  expect(() => next('61 * * * *', from)).toThrow('must hold values from 0 to 59');
  expect(() => next('*/1.5 * * * *', from)).toThrow('must hold values from 0 to 59');
  expect(() => next('constructor', from)).toThrow('five fields');
});

it('wakes a crowd that is due together one after another, and none much too early', () => {
  const times = wakeTimes(new Map(Array.from({ length: 1_000 }, (_, index) => [`${index}`, 0])), 2);
  expect([...times.values()].slice(0, 3)).toEqual([-15_000, -17_500, -20_000]);
  expect(Math.min(...times.values())).toBe(-300_000);
});

it('takes a run that has just begun as still due', () => {
  const last = Date.parse('2030-01-01T03:00:00Z');
  const status = { lastScheduleTime: new Date(last).toISOString(), active: [{ name: 'run' }] };
  const job: any = { spec: { schedule: '0 3 * * *' }, status };
  expect(nextRunOf(job, last - 1)).toBe(last);
  expect(nextRunOf(job, last)).toBe(last + 86_400_000);
  expect(nextRunOf({ ...job, status: { ...status, active: [] } }, last - 1)).toBe(last + 86_400_000);
});
