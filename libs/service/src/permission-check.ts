import type { KubeClient } from '@ebbtide/controller-kit';
import type { ServiceName } from '@ebbtide/sdk';
import type { Health } from './health';
import { PERMISSIONS, requirePermissions } from './permissions';
import type { ServiceSettings } from './settings';

const LOOK_MS = 1_000;
/** A refusal in a home is a problem for this long, unless it is repeated. */
const REFUSAL_MS = 15_000;
/** A new home's bindings take a moment to count, and one that is being deleted loses them first. */
const PASSING_MS = 5_000;

/** Asks for all of a service's permissions at its start, and again whenever the hosting cluster refuses a call. */
export function checkPermissions(
  api: KubeClient,
  name: ServiceName,
  settings: ServiceSettings & { runtime?: string },
  health: Health,
): void {
  const needed = PERMISSIONS[name].filter(({ forPods }) => !forPods || settings.runtime === 'kubernetes');
  let isDue = settings.join === 'all';
  let refusals: { since: number; last: number; message: string } | undefined;
  api.onRefusal = ({ message }) => {
    const now = Date.now();
    const since = refusals && now - refusals.last < REFUSAL_MS ? refusals.since : now;
    refusals = { since, last: now, message };
    isDue = settings.join === 'all';
  };
  health.probe('permissions', LOOK_MS, async () => {
    if (isDue) await requirePermissions(api, needed, settings.namespace);
    isDue = false;
    if (refusals && Date.now() - refusals.last < REFUSAL_MS && refusals.last - refusals.since > PASSING_MS)
      throw new Error(`The hosting cluster refuses ${refusals.message}`);
  });
}
