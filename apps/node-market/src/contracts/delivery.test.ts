import { expect, it } from '@jest/globals';
import { nextDelivery } from './delivery';

const at = (seconds: number) => new Date(seconds * 1_000).toISOString();

it.each([
  ['wait', 'deno', 0, false, 29],
  ['send', 'deno', 0, false, 30],
  ['wait', 'go', 0, false, 2],
  ['send', 'go', 0, false, 9_000],
  ['send', 'go', 50, false, 59],
  ['wait', 'deno', 50, false, 60],
  ['give-up', 'go', 50, false, 60],
  ['send', 'go', 0, true, 1],
  ['give-up', 'go', 0, true, 300],
] as const)(
  'is to %s for a %s bidder last called at %ds, acknowledged %s, at %ds',
  (step, dialect, last, acknowledged, now) => {
    expect(nextDelivery({ firstAt: at(0), lastAt: at(last), acknowledged }, dialect, now * 1_000)).toBe(step);
  },
);
