import { pollUntil } from '@ebbtide/concurrency';

const LIMIT_MS = 120_000;

/** Polls until something holds. `what` completes "Gave up waiting for". */
export async function until(
  what: string,
  holds: () => boolean | Promise<boolean>,
  signal: AbortSignal,
  intervalMs = 20,
): Promise<void> {
  if (!(await pollUntil(holds, { timeoutMs: LIMIT_MS, intervalMs, signal })))
    throw new Error(`Gave up waiting for ${what}.`);
}
