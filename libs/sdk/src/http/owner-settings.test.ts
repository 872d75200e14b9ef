import { expect, it } from '@jest/globals';
import { splitOwnerSettings } from './owner-settings';

it('separates the settings, and keeps a null that unsets one', () => {
  expect(splitOwnerSettings({ sleepAfter: null, maxWakesPerDay: 0, hold: '1m' })).toEqual([
    { sleepAfter: null, maxWakesPerDay: 0 },
    { hold: '1m' },
  ]);
});
