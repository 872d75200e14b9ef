import { expect, it } from '@jest/globals';
import { isDemand } from './demand';

it.each([
  [undefined, false],
  [30, true],
  [0, false],
])('a stopped pod with a deletion grace of %s needs its node: %s', (deletionGracePeriodSeconds, needed) => {
  expect(isDemand({ metadata: { deletionGracePeriodSeconds }, status: { phase: 'Succeeded' } })).toBe(needed);
});
