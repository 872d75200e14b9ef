import { expect, it } from '@jest/globals';
import { StartQueue } from './start-queue';

it('starts a few at once, and the rest in order', () => {
  const called: string[] = [];
  const startQueue = new StartQueue(2, (id) => called.push(id));
  const starts = (...ids: string[]) => ids.map((id) => startQueue.acquire(id, undefined) === true);
  expect(starts('a', 'b', 'c', 'd', 'a')).toEqual([true, true, false, false, true]);
  startQueue.release('a');
  expect(called).toEqual(['c']);
  expect(starts('e', 'd', 'c')).toEqual([false, false, true]);
});

it('starts none for which the host has no room, and lets others pass it', () => {
  const startQueue = new StartQueue(1, () => undefined);
  expect(startQueue.acquire('a', 'No memory.')).toBe('No memory.');
  expect(startQueue.acquire('b', undefined)).toBe(true);
});
