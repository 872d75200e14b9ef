import type { NodeClaim } from '@ebbtide/sdk';
import { afterEach, expect, it, jest } from '@jest/globals';
import { collectLastLogs } from './last-logs';

const claim = { metadata: { uid: 'uid' }, spec: {} } as NodeClaim;
afterEach(() => void jest.useRealTimers());

it("asks again until the command reaches the gateway's leader", async () => {
  let sent = 0;
  await collectLastLogs({ send: (): any => Promise.resolve({ collected: ++sent === 3 }) }, claim);
  expect(sent).toBe(3);
});

it('gives up on a node that does not answer', async () => {
  jest.useFakeTimers();
  const collected = collectLastLogs({ send: () => new Promise(() => undefined) }, claim);
  jest.advanceTimersByTime(5_000);
  await expect(collected).rejects.toThrow('within 5s');
});
