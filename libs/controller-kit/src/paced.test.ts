import { afterEach, beforeEach, expect, it, jest } from '@jest/globals';
import { paced } from './paced';
import { WorkQueue } from './work-queue';

beforeEach(() => void jest.useFakeTimers());
afterEach(() => void jest.useRealTimers());

it('takes the changes within a rest together, loses none, and delays no small key', async () => {
  const passes: string[] = [];
  const pass = paced(
    (key) => (key === 'large' ? 1_000 : 20),
    async (key) => void passes.push(key),
  );
  const queue = new WorkQueue('test', { warn() {} }, pass);
  for (let change = 0; change < 3; change++) {
    queue.add('large');
    queue.add('small');
    await jest.advanceTimersByTimeAsync(5);
  }
  expect(passes.splice(0)).toEqual(['large', 'small', 'small', 'small']);
  await jest.advanceTimersByTimeAsync(900);
  expect(passes).toEqual([]);
  await jest.advanceTimersByTimeAsync(5_000);
  expect(passes).toEqual(['large']);
});
