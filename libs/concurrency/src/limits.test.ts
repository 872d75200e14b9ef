import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { expect, it } from '@jest/globals';
import { capped } from './capped';
import { RateLimit } from './rate-limit';
import { retrying } from './waiting';

it('reads a stream up to its cap, and no further', async () => {
  const read = (maxBytes: number) =>
    text(capped(Readable.from([Buffer.from('abc'), Buffer.from('de')]), maxBytes, 'It'));
  expect(await read(5)).toBe('abcde');
  await expect(read(4)).rejects.toThrow('It is over 4 bytes');
});

it('delays work beyond the rate, and saves up no more than the burst', () => {
  let now = 0;
  const limit = new RateLimit(1_000, 100, { now: () => now });
  limit.charge(300);
  expect(limit.delayMs).toBe(200);
  now = 60_000;
  limit.charge(300);
  limit.charge(50);
  expect(limit.delayMs).toBe(250);
});

it('retries until the work succeeds, or rethrows the last error when told to give up', async () => {
  const attempt = (maxFailures: number) => {
    let calls = 0;
    const work = async () => (++calls < 3 ? Promise.reject(new Error(`failure ${calls}`)) : 'done');
    return retrying(work, (_, failures) => failures < maxFailures && 0);
  };
  expect(await attempt(3)).toBe('done');
  await expect(attempt(2)).rejects.toThrow('failure 2');
});
