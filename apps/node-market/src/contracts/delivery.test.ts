import { expect, it } from '@jest/globals';
import { nextDelivery, SECOND_RECEIPT_MS } from './delivery';

const at = (seconds: number) => new Date(seconds * 1_000).toISOString();

it.each([
  ['wait', 'deno', 0, false, 'absent', 29],
  ['send', 'deno', 0, false, 'absent', 30],
  ['wait', 'go', 0, false, 'absent', 2],
  ['send', 'go', 0, false, 'absent', 9_000],
  ['send', 'go', 50, false, 'absent', 59],
  ['wait', 'deno', 50, false, 'absent', 60],
  ['give-up', 'go', 50, false, 'absent', 60],
  ['wait', 'go', 0, false, 'unknown', 59],
  ['give-up', 'go', 0, false, 'unknown', 60],
  ['wait', 'go', 0, true, 'absent', 299],
  ['give-up', 'go', 0, true, 'absent', 300],
] as const)(
  'is to %s for a %s bidder last called at %ds, acknowledged %s, its receipt %s, at %ds',
  (step, dialect, last, acknowledged, receipt, now) => {
    expect(
      nextDelivery({ firstAt: at(0), lastAt: at(last), acknowledged }, dialect, receipt, now * 1_000),
    ).toBe(step);
  },
);

it("looks for a Deno bidder's second receipt for longer than it would wait for the first", () => {
  const delivery = { firstAt: at(0), lastAt: at(0), acknowledged: true };
  expect(nextDelivery(delivery, 'deno', 'absent', SECOND_RECEIPT_MS.deno)).toBe('give-up');
});
