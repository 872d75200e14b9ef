import { isDeleting, parseDuration } from '@ebbtide/sdk';
import type { CronJob } from 'kubernetes-types/batch/v1';
import { nextTime } from './cron';

/**
 * When a CronJob is next due, ignoring times up to `notBefore`. The result is in the past if a run is overdue, or has
 * only just started, since the scaler may not have seen its Job yet.
 */
export function nextRunOf(job: CronJob, notBefore: number): number | undefined {
  const { metadata, spec, status } = job;
  if (!spec || spec.suspend || isDeleting(job)) return undefined;
  const last = Date.parse(status?.lastScheduleTime ?? metadata?.creationTimestamp ?? '');
  if (status?.active?.length && last > notBefore) return last;
  const [, ownZone, schedule = ''] = /^(?:(?:CRON_)?TZ=(\S+) )?\s*(.*)$/s.exec(spec.schedule) ?? [];
  if (!schedule.startsWith('@every '))
    return nextTime(schedule, ownZone ?? spec.timeZone ?? 'UTC', Math.max(last, notBefore));
  const ms = parseDuration(schedule.slice('@every '.length));
  if (ms === undefined) throw new Error('A schedule has a bad interval.');
  const period = Math.max(1, Math.floor(ms / 1_000)) * 1_000;
  return last + (Math.floor(Math.max(0, notBefore - last) / period) + 1) * period;
}
