import { setTimeout as sleep } from 'node:timers/promises';
import {
  isDeleting,
  messageOf,
  type Cluster,
  type GatewayClient,
  type RestoredVolume,
  type RestoreVolumeRequest,
} from '@ebbtide/sdk';
import { codeOf } from './failure';
import { progress } from './output';

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'];
/** Longer than another gateway replica takes to remove the half-restored cluster of a replica that was killed. */
const OUTCOME_LIMIT_MS = 30_000;
const OUTCOME_POLL_MS = 250;

const VOLUME_OUTCOME =
  'If writing had not begun, the volume is unchanged. Otherwise the restore continues until it is complete. Run this again to be sure.';

type Send = (archive: AsyncIterable<Uint8Array>) => Promise<Cluster>;

/** Returns a callback that reports, once each, the other backups and restores that this one waits for. */
export function waitReporter(): (other: string) => void {
  let last: string | undefined;
  return (other) => {
    if (other !== last)
      progress(`Waiting for ${other}: an account's backups and restores run one at a time.`);
    last = other;
  };
}

/** Restores the archive that `read` gives to `send`. If that is cut off, the error says whether the cluster was made. */
export async function restoreCluster(
  gateway: GatewayClient,
  name: string,
  read: (signal: AbortSignal, send: Send) => Promise<Cluster>,
): Promise<Cluster> {
  let sent: { existed: boolean } | undefined;
  const restore = (signal: AbortSignal): Promise<Cluster> =>
    read(signal, async (archive) => {
      sent = { existed: (await find(gateway, name)) !== undefined };
      return gateway.restore(name, archive, { signal, onWait: waitReporter() });
    });
  return withOutcomeIfInterrupted(restore, async () => {
    if (!sent || sent.existed) return 'No cluster was made.';
    progress(`Finding out whether cluster ${name} was made.`);
    return outcomeOfRestore(gateway, name);
  });
}

export function restoreVolume(
  gateway: GatewayClient,
  name: string,
  request: RestoreVolumeRequest,
): Promise<RestoredVolume> {
  return withOutcomeIfInterrupted(
    (signal) => gateway.restoreVolume(name, request, { signal, onWait: waitReporter() }),
    () => VOLUME_OUTCOME,
  );
}

/** Finds out whether an interrupted restore finished. If it had not, the cluster is removed. */
export async function outcomeOfRestore(
  gateway: Pick<GatewayClient, 'getCluster'>,
  name: string,
  limitMs = OUTCOME_LIMIT_MS,
): Promise<string> {
  for (const giveUpAt = Date.now() + limitMs; Date.now() <= giveUpAt; await sleep(OUTCOME_POLL_MS)) {
    const cluster = await find(gateway, name).catch(() => 'unknown' as const);
    if (cluster === 'unknown') continue;
    if (!cluster || (cluster.spec.restoring && isDeleting(cluster))) return 'No cluster was made.';
    if (!cluster.spec.restoring) return `Cluster ${name} was made, with all of the backup.`;
  }
  return `It is not known whether cluster ${name} was made. \`ebb cluster get ${name}\` shows it: one whose restore did not finish never starts, and is removed.`;
}

/** Adds the outcome to the error of work that a Ctrl-C or a lost connection has cut off. */
async function withOutcomeIfInterrupted<T>(
  work: (signal: AbortSignal) => Promise<T>,
  outcome: () => string | Promise<string>,
): Promise<T> {
  const interrupted = new AbortController();
  const abort = (): void => interrupted.abort();
  for (const signal of SIGNALS) process.on(signal, abort);
  return work(interrupted.signal)
    .finally(() => SIGNALS.forEach((signal) => process.off(signal, abort)))
    .catch(async (cause: unknown) => {
      // The connection to the gateway broke, or the gateway's own to the control-plane service.
      const isCutOff = codeOf(cause) === 'unavailable';
      if (!interrupted.signal.aborted && !isCutOff) throw cause;
      const what = interrupted.signal.aborted ? 'Interrupted.' : messageOf(cause);
      throw new Error(`${what} ${await outcome()}`, { cause });
    });
}

function find(gateway: Pick<GatewayClient, 'getCluster'>, name: string): Promise<Cluster | undefined> {
  return gateway
    .getCluster(name)
    .catch((error: unknown) => (codeOf(error) === 'not-found' ? undefined : Promise.reject(error)));
}
