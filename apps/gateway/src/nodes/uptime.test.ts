import { Clock } from '@ebbtide/clock';
import { afterEach, expect, it, jest } from '@jest/globals';
import { Uptime } from './uptime';

afterEach(() => void jest.useRealTimers());

it('counts from the start, and starts again after a long pause', () => {
  jest.useFakeTimers({ now: 1_000 });
  const uptime = new Uptime(new Clock());
  jest.advanceTimersByTime(60_000);
  expect(uptime.since()).toBe(1_000);
  jest.setSystemTime(90_000);
  expect(uptime.since()).toBe(90_000);
});
