import { ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { afterEach, expect, it, jest } from '@jest/globals';
import { run } from './run';
import { PinnedProcess, signalIfRunning, withSafeKill } from './signals';

afterEach(() => void jest.restoreAllMocks());

it.each([0, -1, -4_321, NaN, 1.5, Infinity])('sends no signal to %d', (pid) => {
  const kill = jest.spyOn(process, 'kill').mockReturnValue(true);
  expect(() => signalIfRunning(pid, 'SIGWINCH')).toThrow('which is no pid');
  new PinnedProcess(pid).signal('SIGWINCH');
  expect(kill).not.toHaveBeenCalled();
});

it('signals a pinned process only while it runs', async () => {
  const child = spawn('sleep', ['60']);
  const pinned = new PinnedProcess(child.pid!);
  expect(pinned.pid()).toBe(child.pid);
  pinned.signal('SIGTERM');
  expect(await once(child, 'exit')).toEqual([null, 'SIGTERM']);

  const kill = jest.spyOn(process, 'kill').mockReturnValue(true);
  pinned.signal('SIGWINCH');
  expect(kill).not.toHaveBeenCalled();
  expect(() => pinned.pid()).toThrow('has ended');
});

it("keeps Node's kill from a child that could not be started", async () => {
  const kill = jest.spyOn(ChildProcess.prototype, 'kill').mockReturnValue(true);
  const child = withSafeKill(spawn('/absent'));
  child.kill();
  const aborter = new AbortController();
  const running = run('/absent', [], { signal: aborter.signal });
  aborter.abort();
  await Promise.all([once(child, 'error'), expect(running).rejects.toThrow('not installed')]);
  expect(kill).not.toHaveBeenCalled();
});
