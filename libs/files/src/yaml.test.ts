import { expect, it } from '@jest/globals';
import { parseYaml, YAML_1_1 } from './yaml';

it('reads every document, with merge keys, as YAML 1.2 or 1.1', () => {
  const text = 'a: &a {mode: 0644, flag: no}\nb: {<<: *a}\n---\n[1]';
  expect(parseYaml(text)).toMatchObject([{ b: { mode: 644, flag: 'no' } }, [1]]);
  expect(parseYaml(text, YAML_1_1)).toMatchObject([{ b: { mode: 0o644, flag: false } }, [1]]);
});

const doubling = Array.from({ length: 40 }, (_, at) => `a${at + 1}: &a${at + 1} [*a${at}, *a${at}]`);

it.each([
  ['a: 1\nb: *hush', 'line 2: unidentified alias'],
  ['a: !hush', 'line 1: unknown scalar tag'],
  ['a: hush\na: hush', 'line 2: duplicated mapping key'],
  ['hush: &a {hush: *a}', 'its aliases expand to too much data'],
  [['a0: &a0 hush', ...doubling].join('\n'), 'its aliases expand to too much data'],
])('refuses text %#, and does not quote it', (text, message) => {
  expect(() => parseYaml(text)).toThrow(new Error(message));
});
