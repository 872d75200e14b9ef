import { setImmediate as turn } from 'node:timers/promises';
import { expect, it } from '@jest/globals';
import { countSpentBuffer } from './spent-buffers';

const MEBIBYTE = 2 ** 20;

it('frees forwarded buffers long before the 64 MiB at which V8 would start a major collection', async () => {
  const allocated = () => process.memoryUsage().arrayBuffers;
  const atStart = allocated();
  let most = 0;
  for (let count = 0; count < 256; count++) {
    countSpentBuffer(Buffer.allocUnsafeSlow(MEBIBYTE));
    await turn();
    most = Math.max(most, allocated() - atStart);
  }
  expect(most).toBeLessThan(40 * MEBIBYTE);
});
