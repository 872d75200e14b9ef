import { upgradeObstacle, versionOf, type Cluster } from '@ebbtide/sdk';
import type { Observed, Step } from './observed';
import { reporting, type OwnStatus } from './status';

/** An API server that has not answered by then is failing. */
export const START_LIMIT_MS = 120_000;
/** A new version has proved itself once all its programs have run this long. */
const PROOF_MS = 3_000;

/** An upgrade's own steps: a backup, a trial of the new version, and the verdict. Undefined if none is due. */
export function upgradeStep(cluster: Cluster, observed: Observed): Step | undefined {
  const { upgrade, nodeGeneration = 0 } = cluster.status;
  const from = versionOf(cluster);
  const to = upgrade && upgrade.step !== 'Failed' ? upgrade.to : (cluster.spec.version ?? from);
  const now = (step: 'BackingUp' | 'Starting', message: string, backup?: string): Partial<OwnStatus> => ({
    upgrade: { to, step, backup },
    upgraded: { status: 'Unknown', reason: step, message },
  });
  const fail = (reason: string, cause: string): Step | undefined =>
    reporting(cluster, {
      upgrade: { to, step: 'Failed', backup: upgrade?.backup },
      upgraded: {
        status: 'False',
        reason,
        message: `The upgrade to ${to} failed, and the cluster stays at ${from}. ${cause}`,
      },
    });

  if (to === from) return reporting(cluster, { upgrade: undefined });
  if (upgrade?.to !== to) {
    const obstacle = upgradeObstacle(from, to);
    return obstacle
      ? fail('Refused', obstacle)
      : reporting(cluster, now('BackingUp', `It is backed up before it goes to ${to}.`));
  }
  if (upgrade.step === 'Failed') return undefined;
  if (upgrade.step === 'BackingUp') {
    const { backup } = observed.found;
    if (!backup) return { do: 'back-up' };
    // Meanwhile the cluster starts, serves and sleeps at its old version.
    if (backup === 'running') return undefined;
    if ('error' in backup) return fail('BackupFailed', `No backup could be made: ${backup.error}`);
    return reporting(cluster, now('Starting', `Its control plane is started at ${to}.`, backup.name));
  }
  const failure = trialFailure(to, observed);
  if (failure) return fail('StartFailed', failure);
  if (observed.now < (provenAt(cluster, observed) ?? Infinity)) return undefined;
  return reporting(cluster, {
    version: to,
    upgrade: undefined,
    nodeGeneration: nodeGeneration + 1,
    upgraded: {
      status: 'True',
      reason: 'Upgraded',
      message: `It went from ${from} to ${to}${upgrade.backup ? `, after backup ${upgrade.backup}` : ''}.`,
    },
  });
}

/** When the version on trial will have proved itself, if one is running. */
export function provenAt(
  { status: { upgrade } }: Cluster,
  { instance, history }: Observed,
): number | undefined {
  const onTrial = upgrade?.step === 'Starting' && instance?.build.version === upgrade.to;
  if (!onTrial || history.readySince === undefined) return undefined;
  const { wholeSince = 0, startedAt } = instance;
  // With a program that has not started, that is when the trial fails.
  return wholeSince === Infinity
    ? startedAt + START_LIMIT_MS
    : Math.max(history.readySince, wholeSince) + PROOF_MS;
}

function trialFailure(
  version: string,
  { instance, crashes, history, found, now }: Observed,
): string | undefined {
  if (instance?.build.version !== version) return found.startError;
  const isLate = now - instance.startedAt >= START_LIMIT_MS;
  const isSilent = found.ready === false && history.readySince === undefined;
  const lack = isSilent
    ? 'The API server did not become ready.'
    : instance.wholeSince === Infinity && 'A program did not start.';
  return crashes.at(-1)?.message ?? (isLate && lack ? (instance.obstacle ?? lack) : undefined);
}
