import { isAsleep, isDeleting, type Cluster } from '@ebbtide/sdk';

/**
 * The condition that `--wait` waits for, given the cluster as it is now and as the command wrote it. It throws if the
 * condition can no longer be met.
 */
export type Goal = (now: Cluster, written: Cluster) => boolean;

export const ready: Goal = (now, written) => {
  requireOn(now);
  if (now.status.reason === 'quota' && now.metadata.resourceVersion !== written.metadata.resourceVersion)
    throw stopped(now, `can't start. ${now.status.message ?? ''}`);
  // The cluster may have become Ready and gone back to sleep between two events of the watch.
  if (isAsleep(now)) return now.status.asleepSince !== written.status.asleepSince;
  const bootstrapped = now.status.conditions?.find(({ type }) => type === 'TenantBootstrapped');
  const isCurrent = (bootstrapped?.observedGeneration ?? 0) >= (written.metadata.generation ?? 0);
  return now.status.phase === 'Ready' && isCurrent;
};

export const off: Goal = (now) => {
  requireInService(now);
  if (now.spec.running) throw stopped(now, 'was switched on again.');
  return now.status.reason === 'off';
};

export const upgraded: Goal = (now, { spec: { version } }) => {
  const { upgrade, conditions, phase, reason } = now.status;
  if (now.status.version === version && (phase === 'Ready' || reason === 'asleep' || reason === 'off'))
    return true;
  if (upgrade?.step === 'Failed' && upgrade.to === version) {
    const why = conditions?.find(({ type }) => type === 'Upgraded')?.message ?? '';
    throw stopped(now, `could not be upgraded to ${version}. ${why}`.trim());
  }
  if (now.spec.version !== version)
    throw stopped(now, `was set to version ${now.spec.version ?? 'the default'} meanwhile.`);
  requireOn(now);
  return false;
};

export const rotated: Goal = (now, written) => {
  if ((now.status.caGeneration ?? 0) >= (written.spec.caGeneration ?? 0)) return true;
  requireOn(now);
  return false;
};

/** The goals, by the words that complete "Waiting for cluster NAME to be …". */
export const GOALS = { Ready: ready, off, upgraded, 'on its new CA': rotated };
export type GoalName = keyof typeof GOALS;

function requireOn(cluster: Cluster): void {
  requireInService(cluster);
  if (!cluster.spec.running)
    throw stopped(cluster, `is off. It will continue after \`ebb cluster up ${cluster.metadata.name}\`.`);
}

function requireInService(cluster: Cluster): void {
  if (isDeleting(cluster)) throw stopped(cluster, 'is being deleted.');
  if (cluster.status.phase === 'Draining')
    throw stopped(cluster, `is Draining. ${cluster.status.message ?? ''}`.trim());
}

function stopped({ metadata }: Cluster, why: string): Error {
  return new Error(`Cluster ${metadata.name} ${why}`);
}
