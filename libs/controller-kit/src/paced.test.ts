import { afterEach, beforeEach, expect, it, jest } from '@jest/globals';
import { Clock } from '@ebbtide/clock';
import { paced } from './paced';
import { WorkQueue } from './work-queue';

beforeEach(() => void jest.useFakeTimers());
afterEach(() => void jest.useRealTimers());

it('handles all changes made during a pause in one reconcile, and does not pause a small key', async () => {
  const reconciled: string[] = [];
  const reconcile = paced(
    (key) => (key === 'large' ? 1_000 : 20),
    async (key) => void reconciled.push(key),
    new Clock(),
  );
  const queue = new WorkQueue('test', { warn() {} }, reconcile, new Clock());
  for (let change = 0; change < 3; change++) {
    queue.add('large');
    queue.add('small');
    await jest.advanceTimersByTimeAsync(5);
  }
  expect(reconciled.splice(0)).toEqual(['large', 'small', 'small', 'small']);
  await jest.advanceTimersByTimeAsync(900);
  expect(reconciled).toEqual([]);
  await jest.advanceTimersByTimeAsync(5_000);
  expect(reconciled).toEqual(['large']);
});
