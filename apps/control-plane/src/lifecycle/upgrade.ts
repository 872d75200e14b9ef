import { upgradeObstacle, versionOf, type Cluster } from '@ebbtide/sdk';
import type { Observed, Step } from './observed';
import { reportStep, type OwnStatus } from './status';

/** An API server that is not ready this long after its start is reported as failing. */
export const START_LIMIT_MS = 120_000;
/** An upgrade succeeds once all programs of the new version have run for this long. */
const STABLE_AFTER_MS = 3_000;

/** The next step of an upgrade: back up, start the new version, and record the result. Undefined if no step is due. */
export function upgradeStep(cluster: Cluster, observed: Observed): Step | undefined {
  const { upgrade, nodeGeneration = 0 } = cluster.status;
  const from = versionOf(cluster);
  const to = upgrade && upgrade.step !== 'Failed' ? upgrade.to : (cluster.spec.version ?? from);
  const inStep = (step: 'BackingUp' | 'Starting', message: string, backup?: string): Partial<OwnStatus> => ({
    upgrade: { to, step, backup },
    upgraded: { status: 'Unknown', reason: step, message },
  });
  const fail = (reason: string, cause: string): Step | undefined =>
    reportStep(cluster, {
      upgrade: { to, step: 'Failed', backup: upgrade?.backup },
      upgraded: {
        status: 'False',
        reason,
        message: `The upgrade to ${to} failed, and the cluster stays at ${from}. ${cause}`,
      },
    });

  if (to === from) return reportStep(cluster, { upgrade: undefined });
  if (upgrade?.to !== to) {
    const obstacle = upgradeObstacle(from, to);
    return obstacle
      ? fail('Refused', obstacle)
      : reportStep(cluster, inStep('BackingUp', `A backup is being taken before the upgrade to ${to}.`));
  }
  if (upgrade.step === 'Failed') return undefined;
  if (upgrade.step === 'BackingUp') {
    const { backup } = observed.found;
    if (!backup) return { do: 'back-up' };
    // Meanwhile the cluster starts, serves and sleeps at its old version.
    if (backup === 'running') return undefined;
    if ('error' in backup) return fail('BackupFailed', `No backup could be made: ${backup.error}`);
    return reportStep(cluster, inStep('Starting', `The control plane is starting at ${to}.`, backup.name));
  }
  const failure = newVersionFailure(to, observed);
  if (failure) return fail('StartFailed', failure);
  if (observed.now < (stableAt(cluster, observed) ?? Infinity)) return undefined;
  return reportStep(cluster, {
    version: to,
    upgrade: undefined,
    nodeGeneration: nodeGeneration + 1,
    upgraded: {
      status: 'True',
      reason: 'Upgraded',
      message: `The cluster was upgraded from ${from} to ${to}${upgrade.backup ? `, after backup ${upgrade.backup}` : ''}.`,
    },
  });
}

/** When the upgrade will count as successful if nothing crashes. Undefined unless the new version's API server is ready. */
export function stableAt(
  { status: { upgrade } }: Cluster,
  { instance, history }: Observed,
): number | undefined {
  const atNewVersion = upgrade?.step === 'Starting' && instance?.build.version === upgrade.to;
  if (!atNewVersion || history.readySince === undefined) return undefined;
  const { allRunningSince = 0, startedAt } = instance;
  // If a program has not started, this returns the time at which the upgrade fails instead.
  return allRunningSince === Infinity
    ? startedAt + START_LIMIT_MS
    : Math.max(history.readySince, allRunningSince) + STABLE_AFTER_MS;
}

function newVersionFailure(
  version: string,
  { instance, crashes, history, found, now }: Observed,
): string | undefined {
  if (instance?.build.version !== version) return found.startError;
  const isLate = now - instance.startedAt >= START_LIMIT_MS;
  const isSilent = found.ready === false && history.readySince === undefined;
  const problem = isSilent
    ? 'The API server did not become ready.'
    : instance.allRunningSince === Infinity && 'A program did not start.';
  return crashes.at(-1)?.message ?? (isLate && problem ? (instance.obstacle ?? problem) : undefined);
}
