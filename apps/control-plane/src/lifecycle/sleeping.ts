import { hasUnreleasedNodes } from '@ebbtide/clusters';
import type { Cluster } from '@ebbtide/sdk';
import { WAKE_LEAD_MS } from '../sleep/wake-times';
import type { Observed, Step } from './observed';
import { phaseFields, ownStatus } from './status';

/** A shorter sleep would cost more than it saves. */
const SHORTEST_SLEEP_MS = 5_000;
const RECHECK_MS = 2_000;

/** Decides whether a ready control plane goes to sleep now, or when to check again. */
export function sleepStep(cluster: Cluster, observed: Observed, readySince: number): Step {
  const { now, sleepAfterMs, claims, history, found } = observed;
  const { usedUntil, upgrade } = cluster.status;
  if (sleepAfterMs === Infinity || hasUnreleasedNodes(observed) || upgrade?.step === 'Starting')
    return { do: 'wait' };
  const lastNode = claims.reduce((last, { status }) => Math.max(last, timeOf(status.endedAt)), 0);
  const quietAt = Math.max(readySince, history.changedAt, timeOf(usedUntil), lastNode) + sleepAfterMs;
  if (now < quietAt) return { do: 'wait', until: quietAt };

  if (!found.idle) return { do: 'check-idle' };
  if (found.idle === 'unknown') return { do: 'wait', until: now + RECHECK_MS };
  const { since = now, nextRun } = found.idle;
  if (now < since + sleepAfterMs) return { do: 'wait', until: since + sleepAfterMs };
  if (nextRun !== undefined && nextRun - now < WAKE_LEAD_MS + SHORTEST_SLEEP_MS)
    return { do: 'wait', until: Math.max(now, nextRun) + RECHECK_MS };

  const asleep = phaseFields({
    phase: 'Unavailable',
    reason: 'asleep',
    asleepSince: new Date(now).toISOString(),
    wakeAt: nextRun === undefined ? undefined : new Date(nextRun).toISOString(),
  });
  // The gateway writes to the Cluster before it forwards a request. With `ifUnchanged`, only one of the writes wins.
  return { do: 'report', status: { ...ownStatus(cluster), ...asleep }, ifUnchanged: true };
}

function timeOf(text: string | undefined): number {
  return text ? Date.parse(text) : 0;
}
