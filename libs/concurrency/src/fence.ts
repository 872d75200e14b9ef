import { AsyncLocalStorage } from 'node:async_hooks';

const checks = new AsyncLocalStorage<() => void>();

/**
 * Makes `checkFence` call `check` throughout this work, including its asynchronous parts. The check should throw once
 * the work may no longer write, for example because the process has lost its Lease.
 */
export function fenced<T>(check: () => void, work: () => T): T {
  return checks.run(check, work);
}

/** Call this before changing anything outside this process. Outside `fenced` work it does nothing. */
export function checkFence(): void {
  checks.getStore()?.();
}
