import { expect, it } from '@jest/globals';
import { Groups } from './groups';

it('drops a group with its last member, and a repeated removal leaves a later group alone', () => {
  const groups = new Groups<number>();
  const [removeFirst, removeSecond] = [groups.add('a', 1), groups.add('a', 2)];
  groups.add('b', 3);
  expect([groups.of('a'), groups.count('a')]).toEqual([[1, 2], 2]);
  removeFirst();
  removeSecond();
  expect(groups.keys()).toEqual(['b']);
  groups.add('a', 2);
  removeSecond();
  expect(groups.of('a')).toEqual([2]);
});
