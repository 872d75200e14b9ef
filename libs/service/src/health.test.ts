import { expect, it, jest } from '@jest/globals';
import { Health } from './health';
import type { Log } from './log';
import { registry } from './metrics';

it('counts how late its timer runs, and logs only a long delay', async () => {
  jest.useFakeTimers({ doNotFake: ['performance'] });
  const now = jest.spyOn(performance, 'now').mockReturnValue(0);
  const warn = jest.fn();
  new Health('gateway', { warn } as unknown as Log);
  for (const at of [1_000, 2_500, 9_500]) {
    now.mockReturnValue(at);
    jest.advanceTimersByTime(1_000);
  }
  now.mockRestore();
  jest.useRealTimers();
  expect(warn.mock.calls).toEqual([[{ delayMs: 6_000 }, expect.stringContaining('too little CPU')]]);
  expect(await registry.metrics()).toContain('ebbtide_event_loop_delay_seconds_sum{component="gateway"} 6.5');
});
