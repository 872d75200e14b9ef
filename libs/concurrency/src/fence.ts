import { AsyncLocalStorage } from 'node:async_hooks';

const checks = new AsyncLocalStorage<() => void>();

/** Runs work, and all that it starts, behind a check that throws once the work may no longer act. */
export function fenced<T>(check: () => void, work: () => T): T {
  return checks.run(check, work);
}

/** Called before anything is changed outside this process. Outside fenced work it does nothing. */
export function checkFence(): void {
  checks.getStore()?.();
}
