/** How long before its next CronJob a cluster is woken. */
export const WAKE_LEAD_MS = 15_000;
/** How long one start is taken to hold its turn. */
const START_MS = 5_000;
/** A crowd is woken no earlier than this, or its first would fill the host while they wait. */
const EARLIEST_MS = 5 * 60_000;

/** When to wake each cluster, so that those whose jobs are due together get through the line of starts in time. */
export function wakeTimes(due: ReadonlyMap<string, number>, concurrency: number): Map<string, number> {
  const times = new Map<string, number>();
  let next = Infinity;
  for (const [id, at] of [...due].sort(([, a], [, b]) => b - a)) {
    next = Math.max(at - EARLIEST_MS, Math.min(at - WAKE_LEAD_MS, next - START_MS / concurrency));
    times.set(id, next);
  }
  return times;
}
