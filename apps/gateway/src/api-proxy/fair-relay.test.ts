import { once } from 'node:events';
import { Readable, Writable } from 'node:stream';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { describe, expect, it, jest } from '@jest/globals';
import { FairRelay } from './fair-relay';

const chunks = Array.from({ length: 64 }, (_, index) => Buffer.alloc(2 ** 14, index));

describe('FairRelay', () => {
  it('copies a large answer whole, and only a slice of it in each turn of the event loop', async () => {
    const [from, copied] = [Readable.from(chunks), [] as Buffer[]];
    new FairRelay().copy(from, new Writable({ write: (chunk, _, done) => (copied.push(chunk), done()) }));
    const ended = once(from, 'end');
    await nextTurn();
    expect(copied.length).toBeLessThanOrEqual(16);
    await ended;
    expect(Buffer.concat(copied).equals(Buffer.concat(chunks))).toBe(true);
  });

  it('stops reading while the client does not read', async () => {
    const stalled = new Writable({ highWaterMark: 2 ** 15, write: () => undefined });
    new FairRelay().copy(Readable.from(chunks), stalled);
    for (let turn = 0; turn < 20; turn++) await nextTurn();
    expect(stalled.writableLength).toBe(2 ** 15);
  });

  it("limits a cluster's large responses to 32 MiB a second together, and delays no small one", async () => {
    jest.useFakeTimers({ doNotFake: ['nextTick'] });
    const relay = new FairRelay();
    const [first, second, small] = [100, 100, 8].map((mebibytes) => {
      const copied = { mebibytes: 0 };
      const to = new Writable({ write: (_chunk, _, done) => (copied.mebibytes++, done()) });
      relay.copy(Readable.from(Array(mebibytes).fill(Buffer.alloc(2 ** 20))), to);
      return copied;
    });
    await jest.advanceTimersByTimeAsync(10);
    expect(small!.mebibytes).toBe(8);
    await jest.advanceTimersByTimeAsync(990);
    jest.useRealTimers();
    expect(first!.mebibytes + second!.mebibytes).toBeGreaterThanOrEqual(2 * 8 + 32);
    expect(first!.mebibytes + second!.mebibytes).toBeLessThanOrEqual(2 * 8 + 32 + 3);
  });
});
