import { describe, expect, it } from '@jest/globals';
import { KeyedMutex } from './keyed-mutex';

describe('Turns', () => {
  it("runs a key's work in order, while other keys go ahead", async () => {
    const turns = new KeyedMutex();
    const gate = Promise.withResolvers<undefined>();
    const done: string[] = [];
    void turns.run('a', () => gate.promise.then(() => done.push('first')));
    const second = turns.run('a', async () => done.push('second'));
    await turns.run('b', async () => done.push('other'));
    expect(turns.isBusy('a')).toBe(true);
    gate.resolve(undefined);
    await second;
    expect(done).toEqual(['other', 'first', 'second']);
  });

  it('goes on after a failure, and then forgets the key', async () => {
    const turns = new KeyedMutex();
    const failed = turns.run('a', () => Promise.reject(new Error('no')));
    expect(await turns.run('a', async () => 1)).toBe(1);
    await expect(failed).rejects.toThrow('no');
    await new Promise(setImmediate);
    expect(turns.isBusy('a')).toBe(false);
  });
});
