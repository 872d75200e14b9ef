import type { Clock } from '@ebbtide/clock';
import type { Reconcile } from './work-queue';

/** A shorter pause saves too little to be worth the delay. */
const MIN_PAUSE_MS = 20;

/**
 * A reconcile that reads all of a cluster's objects whenever one changes costs the square of their number. With a
 * pause that grows with that number, the changes made during the pause are handled by one reconcile.
 */
export function paced(pauseMsOf: (key: string) => number, reconcile: Reconcile, clock: Clock): Reconcile {
  const pausedUntil = new Map<string, number>();
  return async (key) => {
    const leftMs = (pausedUntil.get(key) ?? 0) - performance.now();
    if (leftMs > 0) return { at: clock.now() + Math.ceil(leftMs) };
    pausedUntil.delete(key);
    const requeue = await reconcile(key);
    const pauseMs = pauseMsOf(key);
    if (pauseMs > MIN_PAUSE_MS) pausedUntil.set(key, performance.now() + pauseMs);
    return requeue;
  };
}
