import { describe, expect, it } from '@jest/globals';
import { wholeNumber } from './output';
import { plain } from './text';

describe('plain', () => {
  it.each(['\x1b', '\r', '\n', '\x07', '\x7f', '\x9b', '\u202e', '\u2066'])(
    'blanks a control character (case %#)',
    (control) => {
      expect(plain(`a${control}b${control}`)).toBe('a b ');
    },
  );

  it('keeps ordinary text in any script', () => {
    expect(plain('größe 節点 עץ 🌊')).toBe('größe 節点 עץ 🌊');
  });
});

describe('wholeNumber', () => {
  it('takes both ends of its range', () => {
    expect(['1', '10'].map(wholeNumber(1, 10))).toEqual([1, 10]);
  });

  it.each(['', '0', '11', '1.5', '1e1', '0x2'])('refuses %j', (text) => {
    expect(() => wholeNumber(1, 10)(text)).toThrow('a whole number from 1 to 10');
  });
});
