import { expect, it } from '@jest/globals';
import { savingsOf, intervalsOf, scaleOf } from './series';

const HOUR = 3_600_000;
const point = (hour: number, pricePerHour: number): any => ({
  at: new Date(hour * HOUR).toISOString(),
  pricePerHour,
  awake: pricePerHour > 0,
});
const points = [point(2, 4), point(3, 0), point(8, 1)];

it('covers a window with no gap, from nothing and up to its end', () => {
  const seen = (from: number, to: number) =>
    intervalsOf(points, from * HOUR, to * HOUR).map((each) => [
      each.from / HOUR,
      each.to / HOUR,
      each.pricePerHour,
    ]);
  expect(seen(1, 9)).toEqual([
    [1, 2, 0],
    [2, 3, 4],
    [3, 8, 0],
    [8, 9, 1],
  ]);
  expect(seen(4, 5)).toEqual([[4, 5, 0]]);
});

it.each([
  [1, 2, 2],
  [3, 2, 3],
  [64, 2, 4],
  [64, 0, 64],
])('draws a demand of %d cores and a supply of %d on a scale of %d', (demand, supply, top) => {
  expect(scaleOf(demand, supply)).toBe(top);
});

it('sets the cost against the peak for all the time, and carries the last level on', () => {
  const tide = {
    points,
    since: new Date(0).toISOString(),
    used: { nodeHours: 2, awakeHours: 2, cost: 5 },
    peakPricePerHour: 4,
  };
  expect(savingsOf({ ...tide, now: new Date(9 * HOUR).toISOString() }, 10 * HOUR)).toEqual({
    ms: 10 * HOUR,
    asleepMs: 7 * HOUR,
    cost: 6,
    alwaysOn: 40,
  });
});
