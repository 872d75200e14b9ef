import { Clock } from '@ebbtide/clock';
import { afterEach, expect, it, jest } from '@jest/globals';
import { ClockJumps } from './clock-jumps';

afterEach(() => void jest.useRealTimers());

it.each([600_000, -600_000])('tells a jump of %d ms from time that passes', (stepMs) => {
  jest.useFakeTimers({ now: 1e9 });
  const clock = new ClockJumps(new Clock());
  jest.advanceTimersByTime(3_600_000);
  expect(clock.steadySince()).toBe(0);

  const steppedTo = Date.now() + stepMs;
  jest.setSystemTime(steppedTo);
  expect(clock.steadySince()).toBe(steppedTo);
  jest.advanceTimersByTime(3_600_000);
  expect(clock.steadySince()).toBe(steppedTo);
});
