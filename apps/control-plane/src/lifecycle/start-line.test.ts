import { expect, it } from '@jest/globals';
import { StartLine } from './start-line';

it('starts a few at once, and the rest in order', () => {
  const called: string[] = [];
  const line = new StartLine(2, (id) => called.push(id));
  const starts = (...ids: string[]) => ids.map((id) => line.take(id, undefined) === true);
  expect(starts('a', 'b', 'c', 'd', 'a')).toEqual([true, true, false, false, true]);
  line.leave('a');
  expect(called).toEqual(['c']);
  expect(starts('e', 'd', 'c')).toEqual([false, false, true]);
});

it('starts none for which the host has no room, and lets others pass it', () => {
  const line = new StartLine(1, () => undefined);
  expect(line.take('a', 'No memory.')).toBe('No memory.');
  expect(line.take('b', undefined)).toBe(true);
});
