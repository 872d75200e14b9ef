import { describe, expect, it } from '@jest/globals';
import { formatSize, parseSize } from './sizes';

describe('sizes', () => {
  it.each(
    Object.entries({ '4G': 4_096, '4gib': 4_096, '1536M': 1_536, '512': 512, '1TB': 2 ** 20, '1K': 1 }),
  )('reads %s as %d MiB', (size, mebibytes) => {
    expect(parseSize(size)).toBe(mebibytes);
  });

  it.each(['', '1.5G', '-1G', 'G', '4 G', '4P', '4B'])('refuses %j', (size) => {
    expect(parseSize(size)).toBeUndefined();
  });

  it('writes whole gibibytes as such', () => {
    expect([formatSize(2 ** 32), formatSize(1.5 * 2 ** 30)]).toEqual(['4G', '1536M']);
  });
});
