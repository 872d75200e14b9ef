import { describe, expect, it } from '@jest/globals';
import { isQuantity, toMillis, toUnits } from './quantity';

describe('quantities', () => {
  it.each(
    Object.entries({
      '500m': 500,
      '2': 2_000,
      '0.1': 100,
      '.5': 500,
      '+1.': 1_000,
      '1n': 1,
      '1500u': 2,
      '1e-3': 1,
      '1e-999999999999': 1,
      '1E+003': 1e6,
      '1.e0': 1_000,
      '007': 7_000,
      '-0': 0,
      '-0.0Gi': 0,
    }),
  )('reads %s as %d thousandths', (text, millis) => {
    expect(toMillis(text)).toBe(millis);
  });

  it.each(
    Object.entries({
      '4Gi': 2 ** 32,
      '1.5Ki': 1_536,
      '1G': 1e9,
      '1k': 1e3,
      '1E': 1e18,
      '1E3': 1e3,
      '100m': 1,
      '.5Mi': 2 ** 19,
      '1Ei': 2 ** 60,
      '3060164198400m': 3_060_164_199,
    }),
  )('reads %s as %d units', (text, units) => {
    expect(toUnits(text)).toBe(units);
  });

  it.each([
    '',
    '.',
    '-1',
    '-0.01',
    '1e',
    '1e1.5',
    '1e3Mi',
    '1mi',
    '1K',
    '1gi',
    '1GB',
    '1 Gi',
    'Gi',
    '1e999',
    '9'.repeat(65),
    NaN,
  ])('refuses %j', (text) => {
    expect(isQuantity(text)).toBe(false);
    expect(() => toUnits(text)).toThrow('is not a quantity');
  });
});
