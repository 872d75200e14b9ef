import { expect, test } from '@jest/globals';
import { minorsFor } from './kubernetes';

test.each<[string, Parameters<typeof minorsFor>, string[]]>([
  ['a new stack ends with the one that is asked for', [undefined, 'v1.35'], ['1.35']],
  [
    'a new stack has all between those that are asked for',
    [undefined, '1.37, 1.35'],
    ['1.35', '1.36', '1.37'],
  ],
  ['an empty EBB_KUBERNETES asks for none', [{ kubernetes: ['1.36'] }, ''], ['1.36']],
  ['a stack whose record names none keeps 1.32 to 1.34', [{}], ['1.32', '1.33', '1.34']],
  ['a stack gains each step to a newer one', [{}, '1.37'], ['1.34', '1.35', '1.36', '1.37']],
  ['a stack keeps its newest', [{ kubernetes: ['1.36'] }, '1.35'], ['1.35', '1.36']],
])('of the minors, %s', (_, args, newest) => {
  expect(minorsFor(...args).slice(-newest.length)).toEqual(newest);
});

test('an unknown minor is refused by name', () => {
  expect(() => minorsFor({}, '1.99')).toThrow('no Kubernetes "1.99"');
});
