import type { KubeClient } from '@ebbtide/controller-kit';
import type { ServiceName } from '@ebbtide/sdk';
import type { Health } from './health';
import { PERMISSIONS, type Permission } from './permissions';
import type { ServiceSettings } from './settings';

const REVIEWS = '/apis/authorization.k8s.io/v1/selfsubjectaccessreviews';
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
    if (!denials || performance.now() - denials.last >= DENIAL_MS) return;
    if (denials.last - denials.since > TRANSIENT_MS)
      throw new Error(
        `The hosting cluster's RBAC keeps denying this service's requests. The last was ${denials.message}`,
      );
  });
}

/** Rejects with each permission that is missing. Accounts' namespaces are created on demand, and are not checked. */
async function requirePermissions(api: KubeClient, permissions: Permission[], own: string): Promise<void> {
  const missing: string[] = [];
  for (const { scope, group, resources, verbs, names = [undefined] } of permissions) {
    if (scope === 'home') continue;
    const namespace = scope === 'own' ? own : undefined;
    const requests = resources.flatMap((path) =>
      verbs.flatMap((verb) => names.map((name) => ({ path, verb, name }))),
    );
    for (const { path, verb, name } of requests) {
      const [resource, subresource] = path.split('/');
      const spec = { resourceAttributes: { namespace, group, resource, subresource, verb, name } };
      const { status } = await api.call<{ status: { allowed: boolean } }>('POST', REVIEWS, {
        body: { spec },
      });
      if (!status.allowed)
        missing.push([verb, path, name, namespace && `in ${namespace}`].filter(Boolean).join(' '));
    }
  }
  if (missing.length > 0)
    throw new Error(
      `The hosting cluster's RBAC does not give this service these permissions: ${missing.join('; ')}.`,
    );
}
