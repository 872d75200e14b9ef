import { expect, it } from '@jest/globals';
import { base64 } from './connection';
import { growthOf } from './history';

const version = (number: number, value: string) => ({
  key: base64('key'),
  value: base64(value),
  version: `${number}`,
});

it('counts a rewrite as written, and only its difference as growth', () => {
  const [first, second] = [version(1, 'abcd'), version(2, 'abcde')];
  const events = [{ kv: first }, { kv: second, prev_kv: first }];
  expect(growthOf(events)).toEqual({ grown: 8, written: 15 });
  expect(growthOf([{ type: 'DELETE', kv: { key: second.key }, prev_kv: second }])).toEqual({
    grown: -8,
    written: 3,
  });
});

it('does not guess at a replaced value that was compacted away', () => {
  expect(() => growthOf([{ kv: version(2, 'a') }])).toThrow('no longer has');
});
