/** How long before its next CronJob a cluster is woken. */
export const WAKE_LEAD_MS = 15_000;
/** The estimated time for which one start holds its slot in the start queue. */
const START_MS = 5_000;
/** No cluster is woken earlier than this before its CronJob, or many waiting control planes would fill the host. */
const EARLIEST_MS = 5 * 60_000;

/** When to wake each cluster. Wakes are staggered, so that clusters that are due together all start in time. */
export function wakeTimes(due: ReadonlyMap<string, number>, concurrency: number): Map<string, number> {
  const times = new Map<string, number>();
  let next = Infinity;
  for (const [id, at] of [...due].sort(([, a], [, b]) => b - a)) {
    next = Math.max(at - EARLIEST_MS, Math.min(at - WAKE_LEAD_MS, next - START_MS / concurrency));
    times.set(id, next);
  }
  return times;
}
