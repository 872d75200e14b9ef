import { expect, it } from '@jest/globals';
import { CORE_SCHEMA, load, YAML11_SCHEMA } from 'js-yaml';
import { plainLines, toJson, toYaml } from './text';

const TEXTS = [
  '',
  'no',
  'Null',
  '1.34',
  'e5',
  '1:30',
  '2026-01-01',
  'a: b',
  'a #b',
  'a:',
  '- a',
  '<<',
  '*a',
  'two\nlines',
  '\x1b[2J',
  '\x9b',
  '\x85',
  '\u202e',
  '\u2028',
  'https://a.example/b',
  '🌊',
];
const VALUE = {
  keyed: Object.fromEntries(TEXTS.map((text) => [text, text])),
  nested: [[1, [true, null]], { a: {}, b: [], c: [{ d: 0.5, e: 'f' }] }],
};

it.each(['1.1', '1.2'] as const)('writes YAML %s that reads back the same', (version) => {
  const schema = version === '1.1' ? YAML11_SCHEMA : CORE_SCHEMA;
  expect(load(toYaml(VALUE), { schema })).toEqual(VALUE);
  expect(load(toYaml([]), { schema })).toEqual([]);
});

it('leaves a terminal nothing to obey', () => {
  for (const text of [toYaml(VALUE), toJson(VALUE, 2)]) expect(plainLines(text)).toBe(text);
  expect(JSON.parse(toJson(VALUE))).toEqual(VALUE);
});
