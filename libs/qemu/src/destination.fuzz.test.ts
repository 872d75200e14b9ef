import { BlockList } from 'node:net';
import { expect, it } from '@jest/globals';
import * as fc from 'fast-check';
import { fuzz, mutatedText } from '#fuzz';
import { parseDestination } from './destination';

it.each([
  ['10.0.0.5', '10.0.0.5', undefined],
  ['10.0.0.5:443', '10.0.0.5', '443'],
  ['10.0.0.0/8:8000-8100', '10.0.0.0/8', '8000-8100'],
])('reads the destination %s', (text, range, ports) => {
  expect(parseDestination(text)).toEqual({ range, ports });
});

fuzz(
  'a mutated destination is refused, or is exactly a range and ports',
  mutatedText(fc.constantFrom('10.0.0.5', '10.0.0.0/24', '10.0.0.5:443', '10.0.0.0/8:8000-8100'), [
    ';',
    '3',
    '7',
  ]),
  (text) => {
    const { range, ports } = parseDestination(text) ?? {};
    if (range === undefined) return;
    expect(ports ? `${range}:${ports}` : range).toBe(text);
    const [address = '', prefix = 32] = range.split('/');
    new BlockList().addSubnet(address, Number(prefix));
    const bounds = [1, ...(ports?.split('-').map(Number) ?? []), 65_535];
    expect(bounds).toEqual(bounds.map(Math.trunc).sort((a, b) => a - b));
  },
  200,
);
