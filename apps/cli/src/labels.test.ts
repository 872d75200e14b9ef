import { expect, it } from '@jest/globals';
import { labelChanges, selectorOption } from './labels';

it('collects labels to set and to remove', () => {
  expect(labelChanges('b-', labelChanges('a=1', labelChanges('c=')))).toEqual({ a: '1', b: null, c: '' });
});

it.each([
  ['env', 'KEY=VALUE'],
  ['a=2', 'given twice'],
  ['b=1,c=2', 'value must'],
  ['ebbtide.dev/cluster-id-', 'reserved'],
])('refuses --label %s', (text, message) => {
  expect(() => labelChanges(text, { a: '1' })).toThrow(message);
});

it('narrows a selector with each -l', () => {
  const parse = selectorOption('').parseArg!;
  expect(parse('b', parse('a', undefined))).toMatchObject([{ key: 'a' }, { key: 'b' }]);
});
