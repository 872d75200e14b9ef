import { expect, it } from '@jest/globals';
import { bytesIn, encodeField, fieldAt, fieldsOf, integerIn, without } from './protobuf';

const hex = (text: string) => Buffer.from(text.replaceAll(' ', ''), 'hex');
/** Field 1 is 300, field 2 is a message whose field 20 is "node", and field 3 is "a" and then "b". */
const MESSAGE = hex('08 ac02  12 07 a201 04 6e6f6465  1a 01 61  1a 01 62');

it.each([
  ['a nested string', [2, 20], 'node'],
  ['the first of a repeated field', [3], 'a'],
  ['nothing for an integer', [1], undefined],
  ['nothing for an absent field', [2, 19], undefined],
])('finds %s', (_, path, text) => {
  expect(fieldAt(MESSAGE, ...path)?.toString()).toBe(text);
});

it('finds a field after a negative integer', () => {
  expect(fieldAt(hex('08 ffffffffffffffffff01  12 01 61'), 2)?.toString()).toBe('a');
});

it('does not take a length of 2 ** 32 + 1 for 1', () => {
  expect(fieldAt(hex('0a 8180808010 61'), 1)).toBeUndefined();
});

it.each([
  ['is cut short', [10, 4, 0, 0, 0]],
  ['has no length', [10]],
  ['has an endless length', [10, ...Array(200).fill(128), 0]],
  ['follows one of another wire type', [21, 0, 0, 0, 0, 10, 1, 97]],
])('finds no field that %s', (_, bytes) => {
  expect(fieldAt(Buffer.from(bytes), 1)).toBeUndefined();
  expect(() => fieldsOf(Buffer.from(bytes))).toThrow();
});

it('reads integers and bytes, and keeps the other fields as they were sent', () => {
  const fields = fieldsOf(MESSAGE);
  expect([integerIn(fields, 1), integerIn(fields, 9)]).toEqual([300n, 0n]);
  expect(bytesIn(fields, 3).toString()).toBe('b');
  expect(Buffer.concat(without(fields, 2)).toString('hex')).toBe('08ac021a01611a0162');
});

it.each([
  [300n, 'a001ac02'],
  [2n ** 62n, 'a001808080808080808040'],
  [Buffer.from('node'), 'a201046e6f6465'],
])('encodes %s as field 20', (value, encoded) => {
  expect(encodeField(20, value).toString('hex')).toBe(encoded);
  expect(fieldsOf(hex(encoded))).toMatchObject([{ number: 20, value }]);
});
