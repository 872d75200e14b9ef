import { AsyncLocalStorage } from 'node:async_hooks';

const checks = new AsyncLocalStorage<() => void>();

/** Runs work, and all that it starts, behind a check that throws once it may no longer write, as after a lost Lease. */
export function fenced<T>(check: () => void, work: () => T): T {
  return checks.run(check, work);
}

/** Call this before changing anything outside this process. Outside `fenced` work it does nothing. */
export function checkFence(): void {
  checks.getStore()?.();
}
