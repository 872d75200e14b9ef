import { once } from 'node:events';
import { Readable, Writable } from 'node:stream';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { relayFairly } from './fair-relay';

const chunks = Array.from({ length: 64 }, (_, index) => Buffer.alloc(2 ** 14, index));

describe('relayFairly', () => {
  it('copies a large answer whole, and only a slice of it in each turn of the event loop', async () => {
    const [from, copied] = [Readable.from(chunks), [] as Buffer[]];
    relayFairly(from, new Writable({ write: (chunk, _, done) => (copied.push(chunk), done()) }));
    const ended = once(from, 'end');
    await nextTurn();
    expect(copied.length).toBeLessThanOrEqual(16);
    await ended;
    expect(Buffer.concat(copied).equals(Buffer.concat(chunks))).toBe(true);
  });

  it('stops reading while the client takes nothing', async () => {
    const stalled = new Writable({ highWaterMark: 2 ** 15, write: () => undefined });
    relayFairly(Readable.from(chunks), stalled);
    for (let turn = 0; turn < 20; turn++) await nextTurn();
    expect(stalled.writableLength).toBe(2 ** 15);
  });
});
