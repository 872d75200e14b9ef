import { expect, it } from '@jest/globals';
import { fieldAt } from './protobuf';

it.each([
  ['is cut short', [10, 4, 0, 0, 0]],
  ['has no length', [10]],
  ['has an endless length', [10, ...Array(200).fill(128), 0]],
])('finds no field that %s', (_, bytes) => {
  expect(fieldAt(Buffer.from(bytes), 1)).toBeUndefined();
});
