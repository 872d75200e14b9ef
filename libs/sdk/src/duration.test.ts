import { describe, expect, it } from '@jest/globals';
import { formatAge, formatDuration, parseDuration } from './duration';

it.each(['0', '500ms', '2m', '1h30m', '24h', '1m5s1.5ms', '8760h'])('writes %s as it was read', (text) => {
  expect(formatDuration(parseDuration(text)!)).toBe(text);
});

describe('parseDuration', () => {
  it.each(
    Object.entries({
      '0': 0,
      '90s': 90_000,
      '1h30m': 5_400_000,
      '500ms': 500,
      '.5s': 500,
      '1500µs': 1.5,
      '30d': 2_592_000_000,
      '1d12h': 129_600_000,
      '8760h': 31_536_000_000,
    }),
  )('reads %s', (text, ms) => {
    expect(parseDuration(text)).toBe(ms);
  });

  it.each(['', '5', '-1s', '366d', '1w', '1 s', 's', '1S', '1e3s', '1s\n', '8760h1s', '1s'.repeat(17)])(
    'refuses %j',
    (text) => {
      expect(parseDuration(text)).toBeUndefined();
    },
  );
});

describe('formatAge', () => {
  it.each(
    Object.entries({
      '0s': -5,
      '119s': 119,
      '2m': 120,
      '119m': 7_199,
      '2h': 7_200,
      '47h': 172_799,
      '2d': 172_800,
    }),
  )('shows %s for %d seconds', (text, seconds) => {
    expect(formatAge(seconds * 1_000)).toBe(text);
  });
});
