import { describe, expect, it } from '@jest/globals';
import { KeyedMutex } from './keyed-mutex';

describe('KeyedMutex', () => {
  it("runs a key's work in order, while other keys go ahead", async () => {
    const mutex = new KeyedMutex();
    const gate = Promise.withResolvers<undefined>();
    const done: string[] = [];
    void mutex.run('a', () => gate.promise.then(() => done.push('first')));
    const second = mutex.run('a', async () => done.push('second'));
    await mutex.run('b', async () => done.push('other'));
    expect(mutex.isBusy('a')).toBe(true);
    gate.resolve(undefined);
    await second;
    expect(done).toEqual(['other', 'first', 'second']);
  });

  it('goes on after a failure, and then forgets the key', async () => {
    const mutex = new KeyedMutex();
    const failed = mutex.run('a', () => Promise.reject(new Error('no')));
    expect(await mutex.run('a', async () => 1)).toBe(1);
    await expect(failed).rejects.toThrow('no');
    await new Promise(setImmediate);
    expect(mutex.isBusy('a')).toBe(false);
  });
});
