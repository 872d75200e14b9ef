import { pollUntil } from '@ebbtide/concurrency';
import { start } from '../support/shell';
import { EBB } from '../support/stack';

/** The limit on any wait for an emulated machine. */
export const SLOW_MS = 900_000;

/** Starts a stack that waits for emulated nodes. It is in the foreground, so it goes down with an interrupted test run. */
export async function startPatientStack(dir: string, ...flags: string[]) {
  const env = {
    EBBTIDE_NODE_BOOT_TIMEOUT: '15m',
    EBBTIDE_NODE_JOIN_GRACE: '10m',
    EBBTIDE_NODE_LOSS_GRACE: '15m',
  };
  const up = start(EBB, ['local', 'up', '--no-egress', '--dir', dir, ...flags], {
    env,
    timeoutMs: 4 * SLOW_MS,
  });
  const isUp = () => up.output.stderr.includes('Ctrl-C takes the stack down');
  await pollUntil(() => isUp() || up.child.exitCode !== null, { timeoutMs: SLOW_MS, intervalMs: 200 });
  if (!isUp()) throw new Error(`The stack did not start:\n${up.output.stderr}`);
  return up;
}
