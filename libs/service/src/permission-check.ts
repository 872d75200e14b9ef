import type { KubeClient } from '@ebbtide/controller-kit';
import type { ServiceName } from '@ebbtide/sdk';
import type { Health } from './health';
import { PERMISSIONS, requirePermissions } from './permissions';
import type { ServiceSettings } from './settings';

const CHECK_INTERVAL_MS = 1_000;
/** How long a denied request in an account's namespace counts as a health problem, unless it happens again. */
const DENIAL_MS = 15_000;
/**
 * Denials that end within this time are ignored. The RoleBindings of a new account namespace take a moment to apply,
 * and a namespace that is being deleted loses them first.
 */
const TRANSIENT_MS = 5_000;

/** Checks all of a service's RBAC permissions at start-up, and again whenever the hosting cluster denies a request. */
export function checkPermissions(
  api: KubeClient,
  name: ServiceName,
  settings: ServiceSettings & { runtime?: string },
  health: Health,
): void {
  const needed = PERMISSIONS[name].filter(({ forPods }) => !forPods || settings.runtime === 'kubernetes');
  let isDue = settings.join === 'all';
  let denials: { since: number; last: number; message: string } | undefined;
  api.onRefusal = ({ message }) => {
    const now = performance.now();
    const since = denials && now - denials.last < DENIAL_MS ? denials.since : now;
    denials = { since, last: now, message };
    isDue = settings.join === 'all';
  };
  health.probe('permissions', CHECK_INTERVAL_MS, async () => {
    if (isDue) await requirePermissions(api, needed, settings.namespace);
    isDue = false;
    if (
      denials &&
      performance.now() - denials.last < DENIAL_MS &&
      denials.last - denials.since > TRANSIENT_MS
    )
      throw new Error(`The hosting cluster refuses ${denials.message}`);
  });
}
