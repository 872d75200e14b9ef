import type { ChildProcess } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { backoffMs } from '@ebbtide/concurrency';

/** The back-off is reset once a process has run for this long. */
const STEADY_MS = 10_000;

/**
 * Runs a process again whenever it exits, with back-off, until the signal is aborted. `run` starts the process, resolves
 * when it has exited or has failed to start, and must not reject. An exit after the abort is not reported.
 */
export async function keepRunning<Exit>(
  run: () => Promise<Exit>,
  onExit: (exit: Exit) => void,
  { firstMs, capMs }: { firstMs: number; capMs: number },
  signal: AbortSignal,
): Promise<void> {
  for (let failures = 0; !signal.aborted;) {
    const startedAt = performance.now();
    const exit = await run();
    if (signal.aborted) return;
    failures = performance.now() - startedAt > STEADY_MS ? 1 : failures + 1;
    onExit(exit);
    await sleep(backoffMs(failures, firstMs, capMs), undefined, { signal }).catch(() => undefined);
  }
}

/** Resolves to how the child exited, as the rest of a sentence that starts with the program's name. */
export function exitOf(child: ChildProcess): Promise<string> {
  // `close` also follows a failure to start, which `exit` does not.
  return new Promise((resolve) =>
    child.once('close', (code, signal) =>
      resolve(signal ? `was killed by ${signal}` : `ended with status ${code ?? 'unknown'}`),
    ),
  );
}
