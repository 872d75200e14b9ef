import { setTimeout as sleep } from 'node:timers/promises';

export interface WaitOptions {
  timeoutMs: number;
  intervalMs?: number;
  signal?: AbortSignal;
}

/** Polls for a condition that has no event, such as a port opening. Resolves to false if the time runs out. */
export async function pollUntil(
  holds: () => boolean | Promise<boolean>,
  { timeoutMs, intervalMs = 20, signal }: WaitOptions,
): Promise<boolean> {
  const deadline = performance.now() + timeoutMs;
  while (!(await holds())) {
    if (performance.now() > deadline) return false;
    await sleep(intervalMs, undefined, { signal });
  }
  return true;
}

/** Resolves to undefined if the work takes longer than the time-out. The work is not cancelled. */
export function within<T>(timeoutMs: number, work: Promise<T>): Promise<T | undefined> {
  let timer: NodeJS.Timeout;
  const late = new Promise<undefined>((resolve) => (timer = setTimeout(resolve, timeoutMs, undefined)));
  return Promise.race([work, late]).finally(() => clearTimeout(timer));
}

/** Like `Promise.all`, but it rejects only once all have settled, so that no work is still running afterwards. */
export async function allOf<T extends readonly unknown[] | []>(
  work: T,
): Promise<{ -readonly [K in keyof T]: Awaited<T[K]> }> {
  await Promise.allSettled(work);
  return Promise.all(work);
}

/** Repeats work until it succeeds. `delayMsAfter` returns the pause after a failure, or false to rethrow its error. */
export async function retrying<T>(
  work: () => Promise<T>,
  delayMsAfter: (error: unknown, failures: number) => number | false,
): Promise<T> {
  for (let failures = 1; ; failures++) {
    try {
      return await work();
    } catch (error) {
      const delayMs = delayMsAfter(error, failures);
      if (delayMs === false) throw error;
      await sleep(delayMs);
    }
  }
}

/** Exponential back-off up to a cap, with jitter so that many clients don't retry together. */
export function backoffMs(failures: number, firstMs: number, capMs: number): number {
  return Math.min(capMs, firstMs * 2 ** Math.max(0, failures - 1)) * (0.75 + Math.random() / 4);
}
