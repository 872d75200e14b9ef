import { afterEach, beforeEach, describe, expect, it, jest } from '@jest/globals';
import { Clock } from '@ebbtide/clock';
import { WorkQueue, type Requeue } from './work-queue';

beforeEach(() => void jest.useFakeTimers());
afterEach(() => void jest.useRealTimers());

function start(reconcile: (key: string) => Promise<Requeue> = async () => undefined) {
  const keys: string[] = [];
  const warn = jest.fn();
  const queue = new WorkQueue(
    'test',
    { warn },
    (key) => {
      keys.push(key);
      return reconcile(key);
    },
    new Clock(),
  );
  const add = async (...added: string[]) => {
    added.forEach((key) => queue.add(key));
    await jest.advanceTimersByTimeAsync(1);
  };
  return { queue, keys, warn, add };
}

describe('WorkQueue', () => {
  it('merges repeated additions of a key', async () => {
    const { add, keys } = start();
    await add('a', 'a', 'b', 'a');
    expect(keys).toEqual(['a', 'b']);
  });

  it('reconciles a key again after a change during its reconcile, and delays no other key', async () => {
    const gate = Promise.withResolvers<undefined>();
    const { add, keys } = start(() => gate.promise);
    await add('a');
    await add('a', 'a', 'b');
    expect(keys).toEqual(['a', 'b']);
    gate.resolve(undefined);
    await jest.runAllTimersAsync();
    expect(keys).toEqual(['a', 'b', 'a']);
  });

  it.each([5_000, 2 ** 30])('requeues a key after the %d ms that its reconcile asks for', async (ms) => {
    const { add, keys } = start(async () => ({ at: Date.now() + ms }));
    await add('a');
    await jest.advanceTimersByTimeAsync(ms - 10);
    expect(keys).toHaveLength(1);
    await jest.advanceTimersByTimeAsync(20);
    expect(keys).toHaveLength(2);
  });

  it('retries a failed reconcile with growing delays until it succeeds', async () => {
    const times: number[] = [];
    const { add, warn } = start(async () => {
      if (times.push(Date.now()) < 5) throw new Error('no');
      return undefined;
    });
    await add('a');
    await jest.runAllTimersAsync();
    expect(times).toHaveLength(5);
    expect(times[4]! - times[3]!).toBeGreaterThan(4 * (times[1]! - times[0]!));
    expect(warn).toHaveBeenCalledWith({ queue: 'test', key: 'a', error: 'no' }, expect.any(String));
  });

  it('runs nothing once it is stopped', async () => {
    const { queue, add, keys } = start(async () => ({ at: Date.now() + 100 }));
    await add('a');
    queue.add('b');
    queue.stop();
    await add('c');
    await jest.runAllTimersAsync();
    expect(keys).toEqual(['a']);
  });
});

it('keeps backing off from a failing reconcile that causes its own changes', async () => {
  const { add, keys, queue } = start(async () => {
    setTimeout(() => queue.add('a'), 5);
    throw new Error('It fails.');
  });
  await add('a');
  await jest.advanceTimersByTimeAsync(1_000);
  expect(keys).toHaveLength(6);
});
