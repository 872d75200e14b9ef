import { setTimeout as sleep } from 'node:timers/promises';

export interface WaitOptions {
  timeoutMs: number;
  intervalMs?: number;
  signal?: AbortSignal;
}

/** For what sends no notice, such as a port opening. Resolves to false if the time runs out. */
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

/** Resolves to undefined if the work takes longer. The work goes on. */
export function within<T>(timeoutMs: number, work: Promise<T>): Promise<T | undefined> {
  let timer: NodeJS.Timeout;
  const late = new Promise<undefined>((resolve) => (timer = setTimeout(resolve, timeoutMs, undefined)));
  return Promise.race([work, late]).finally(() => clearTimeout(timer));
}

/** Like `Promise.all`, but a failure waits for the others, so that what follows overlaps none of the work. */
export async function allOf<T extends readonly unknown[] | []>(
  work: T,
): Promise<{ -readonly [K in keyof T]: Awaited<T[K]> }> {
  await Promise.allSettled(work);
  return Promise.all(work);
}

/** Doubles with each failure up to a cap, with jitter so that a crowd spreads out. */
export function backoffMs(failures: number, firstMs: number, capMs: number): number {
  return Math.min(capMs, firstMs * 2 ** Math.max(0, failures - 1)) * (0.75 + Math.random() / 4);
}
