import { expect, it } from '@jest/globals';
import { decodeText } from './files';

it.each([65_534, 65_535, 65_536])('reads a line end as one, also after %d characters', (length) => {
  const line = 'a'.repeat(length);
  expect(decodeText(Buffer.from(`${line}\r\nb\rc\n\r\n`))).toBe(`${line}\nb\nc\n\n`);
});
