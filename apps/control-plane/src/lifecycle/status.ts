import { applyStatus, conditionOf, isUnchanged, withTransitionTime, type Hosting } from '@ebbtide/hosting';
import type { Cluster, ClusterStatus, Condition } from '@ebbtide/sdk';

const CONDITIONS = {
  bootstrapped: 'TenantBootstrapped',
  revocation: 'RevocationSettled',
  upgraded: 'Upgraded',
} as const;

type Own = keyof typeof CONDITIONS;
export type OwnCondition = Omit<Condition, 'type' | 'lastTransitionTime'>;

/** The status fields that are replaced together when the phase changes. */
export type Phase = Pick<
  ClusterStatus,
  'phase' | 'reason' | 'message' | 'instance' | 'asleepSince' | 'wakeAt'
>;

/** The status fields that the ControlPlaneReconciler owns. The gateway and other reconcilers own the rest. */
export type OwnStatus = Omit<
  ClusterStatus,
  | 'conditions'
  | 'nodeExpiry'
  | 'usedUntil'
  | 'load'
  | 'storage'
  | 'secretsWrittenAt'
  | 'hibernation'
  | 'wakes'
  | 'trafficWakes'
> &
  Partial<Record<Own, OwnCondition>>;

export function ownStatus(cluster: Cluster): OwnStatus {
  const { phase, reason, message, instance, asleepSince, wakeAt, url, lastFailure, grants } = cluster.status;
  const { version, upgrade, caGeneration, caRotation, nodeGeneration } = cluster.status;
  const own = (name: Own): OwnCondition | undefined => {
    const found = conditionOf(cluster, CONDITIONS[name]);
    if (!found) return undefined;
    const { status, observedGeneration } = found;
    return { status, reason: found.reason, message: found.message, observedGeneration };
  };
  return {
    ...{ phase, reason, message, instance, asleepSince, wakeAt, url, lastFailure, grants },
    ...{ version, upgrade, caGeneration, caRotation, nodeGeneration },
    bootstrapped: own('bootstrapped'),
    revocation: own('revocation'),
    upgraded: own('upgraded'),
  };
}

/** Sets every field of a phase, so that none is left over from the previous phase. */
export function phaseFields({ phase, reason, message, instance, asleepSince, wakeAt }: Phase): Phase {
  return { phase, reason, message, instance, asleepSince, wakeAt };
}

/** The step that writes these changes, unless the status has them already. */
export function reportStep(
  cluster: Cluster,
  changes: Partial<OwnStatus>,
): { do: 'report'; status: OwnStatus } | undefined {
  const present = ownStatus(cluster);
  const status = { ...present, ...changes };
  return isUnchanged(present, status) ? undefined : { do: 'report', status };
}

export function writeStatus(
  hosting: Hosting,
  cluster: Cluster,
  { bootstrapped, revocation, upgraded, ...rest }: OwnStatus,
  ifUnchanged = false,
): Promise<Cluster> {
  const conditions = Object.entries({ bootstrapped, revocation, upgraded }).flatMap(([name, condition]) =>
    condition
      ? withTransitionTime(cluster, { type: CONDITIONS[name as Own], ...condition }, hosting.clock)
      : [],
  );
  // The tenant retries a failed upgrade by removing it from the status. A write from a stale cache must not restore it.
  const guarded = ifUnchanged || cluster.status.upgrade?.step === 'Failed';
  // The field manager's name is stored in every Cluster's managedFields, so it stays `gateway`.
  return applyStatus(hosting, cluster, 'gateway', { ...rest, conditions }, { ifUnchanged: guarded });
}
