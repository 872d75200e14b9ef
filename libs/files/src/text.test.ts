import { expect, it } from '@jest/globals';
import { decodeForEditing, decodeText } from './text';

it.each([65_534, 65_535, 65_536])('reads a line end as one, also after %d characters', (length) => {
  const line = 'a'.repeat(length);
  expect(decodeText(Buffer.from(`${line}\r\nb\rc\n\r\n`))).toBe(`${line}\nb\nc\n\n`);
});

it.each([
  ['UTF-8', Buffer.from('é\r\n')],
  ['UTF-8 with a byte-order mark', Buffer.from('\uFEFFé\r\n')],
  ['UTF-16', Buffer.from('\uFEFFé\r\n', 'utf16le')],
])('reads %s, and writes it back unchanged', (_, bytes) => {
  const { text, encode } = decodeForEditing(bytes)!;
  expect([decodeText(bytes), text, encode(text)]).toEqual(['é\n', 'é\r\n', bytes]);
});

it('refuses to edit a file that it could not write back', () => {
  expect(decodeForEditing(Buffer.from('café', 'latin1'))).toBeUndefined();
});
