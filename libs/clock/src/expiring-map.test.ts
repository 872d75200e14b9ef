import { expect, it } from '@jest/globals';
import { Clock } from './clock';
import { ExpiringMap } from './expiring-map';

function mapOf(maxSize: number) {
  const time = { now: 0 };
  return { time, map: new ExpiringMap<number>(Object.assign(new Clock(), { now: () => time.now }), maxSize) };
}

it('stays level under a steady flow of new keys, and keeps each for its time', () => {
  const { time, map } = mapOf(1_000);
  for (; time.now < 500; time.now++) map.set(`key-${time.now}`, time.now, 10);
  expect([map.size, map.get('key-489'), map.get('key-490')]).toEqual([10, undefined, 490]);
});

it('drops the entry that was set longest ago when it is full', () => {
  const { map } = mapOf(2);
  for (const [value, key] of ['a', 'b', 'a', 'c'].entries()) map.set(key, value, 10);
  expect(['a', 'b', 'c'].map((key) => map.get(key))).toEqual([2, undefined, 3]);
});
