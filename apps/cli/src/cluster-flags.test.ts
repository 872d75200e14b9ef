import { expect, it } from '@jest/globals';
import { requestOf, updateOf } from './cluster-flags';

const flags = { hold: '0', maxPrice: 'none', spareCpu: 'none', backupKeep: 3, backupEvery: 'none' } as const;

it('unsets a field of an existing cluster for `none`', () => {
  expect(updateOf(flags)).toEqual({
    hold: '0',
    maxPricePerHour: null,
    spare: { cpu: null },
    backups: { every: null, keep: 3 },
  });
});

it('leaves a field of a new cluster out for `none`', () => {
  expect(requestOf('none', flags)).toEqual({ name: 'none', hold: '0', backups: { keep: 3 } });
});

it('keeps a cap of no wakes, and can unset it', () => {
  expect(requestOf('a', { idleAfter: '5m', maxWakesPerDay: 0 })).toEqual({
    name: 'a',
    idleAfter: '5m',
    maxWakesPerDay: 0,
  });
  expect(updateOf({ idleAfter: 'none', maxWakesPerDay: 'none' })).toEqual({
    idleAfter: null,
    maxWakesPerDay: null,
  });
});
