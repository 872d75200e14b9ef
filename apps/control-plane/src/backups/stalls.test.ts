import { STALL_LIMIT_MS } from '@ebbtide/clusters';
import { afterEach, beforeEach, expect, it, jest } from '@jest/globals';
import { unlessStalled } from './stalls';

beforeEach(() => void jest.useFakeTimers());
afterEach(() => void jest.useRealTimers());

const pause = (ms: number) => new Promise((resolve) => (ms < Infinity ? setTimeout(resolve, ms) : undefined));

/** A piece comes after each gap. Gives how many were read, or the error. */
async function upload(gapsMs: number[], readingMs = 0) {
  async function* pieces() {
    for (const gap of gapsMs) yield await pause(gap).then(() => Buffer.of(1));
  }
  const read = async () => {
    let count = 0;
    for await (const piece of unlessStalled(pieces()))
      count += await pause(readingMs).then(() => piece.length);
    return count;
  };
  const outcome = read().catch(({ message }) => message);
  await jest.runAllTimersAsync();
  return outcome;
}

it('never cuts an upload that is slow but moves', async () => {
  expect(await upload(Array(20).fill(STALL_LIMIT_MS - 1))).toBe(20);
});

it("does not count the reader's own time", async () => {
  expect(await upload([1, 1], 3 * STALL_LIMIT_MS)).toBe(2);
});

it.each([[[Infinity]], [[1, Infinity]], [[1, STALL_LIMIT_MS + 1]]])(
  'cuts one with the gaps %s',
  async (gaps) => {
    expect(await upload(gaps)).toBe('The upload stalled: no data arrived for 300s.');
  },
);
