import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { SecureContext } from 'node:tls';
import type { Clock } from '@ebbtide/clock';
import type { KubeClient } from '@ebbtide/controller-kit';
import { EbbtideError, isDeleting, Volumes, type Volume, type VolumeProblem } from '@ebbtide/sdk';
import type { ServerReport } from './server-api';
import { VolumeServerClient } from './server-client';

const LEASE_MS = 60_000;
const RENEWAL_MS = 15_000;
/** The server's pod may have to wait for its disk and its container image. */
const START_LIMIT_MS = 180_000;
const POLL_MS = 100;
/** The prefix of the id of a restore's lease. */
export const RESTORE_LEASE_PREFIX = 'restore-';

/** A Volume has this problem only while its server is needed and has no disk to start on, so it is never stale. */
export const DISK_MISSING: VolumeProblem = {
  reason: 'ImageMissing',
  message:
    "This volume's disk is missing from the installation, and no empty volume is made in its place. The operator can put the disk back, or `ebb cluster restore-volume` restores the volume from a stored backup.",
};

export class DiskMissingError extends Error {}

/** Names a Volume as its tenant knows it. */
export function describeVolume({ spec: { claim, handle } }: Pick<Volume, 'spec'>): string {
  return claim ? `the volume of PersistentVolumeClaim ${claim.namespace}/${claim.name}` : `volume ${handle}`;
}

/** Keeps a Volume's server running for a backup or a restore, by a lease in its spec. */
export class Transfer implements AsyncDisposable {
  private readonly id: string;
  private readonly timer: NodeJS.Timeout;
  private renewing: Promise<unknown>;

  constructor(
    private readonly api: KubeClient,
    private readonly context: SecureContext,
    private readonly clock: Clock,
    readonly volume: Volume,
    private readonly purpose: 'backup' | 'restore',
  ) {
    this.id = `${purpose === 'restore' ? RESTORE_LEASE_PREFIX : ''}${randomUUID()}`;
    this.renewing = this.renew();
    this.timer = setInterval(
      () => void (this.renewing = this.renewing.then(() => this.renew())),
      RENEWAL_MS,
    ).unref();
  }

  /** Resolves once its server answers. A backup of a volume whose disk is missing gets a `DiskMissingError`. */
  async server(signal?: AbortSignal): Promise<{ client: VolumeServerClient; report: ServerReport }> {
    const { metadata } = this.volume;
    const giveUpAt = performance.now() + START_LIMIT_MS;
    await this.renewing;
    for (; ; await sleep(POLL_MS)) {
      signal?.throwIfAborted();
      const latest = await this.api.get(Volumes, metadata);
      if (!latest || isDeleting(latest))
        throw new EbbtideError(
          'conflict',
          `During the ${this.purpose}, ${describeVolume(this.volume)} was deleted. Try again.`,
        );
      const { server, problem, refusal, capacity } = latest.status;
      if (refusal && capacity === undefined) throw new EbbtideError('forbidden', refusal);
      if (this.purpose === 'backup' && problem?.message === DISK_MISSING.message)
        throw new DiskMissingError(DISK_MISSING.message);
      const client = server && new VolumeServerClient(metadata.name, server, this.context);
      const report = latest.spec.transfers?.[this.id] && (await client?.report().catch(() => undefined));
      if (client && report) return { client, report };
      if (performance.now() > giveUpAt)
        throw new EbbtideError(
          'unavailable',
          `The server of ${describeVolume(latest)} did not start. ${problem?.message ?? ''}`.trim(),
        );
    }
  }

  async [Symbol.asyncDispose](): Promise<void> {
    clearInterval(this.timer);
    await this.renewing;
    await this.write(null);
  }

  private renew(): Promise<unknown> {
    return this.write(new Date(this.clock.now() + LEASE_MS).toISOString());
  }

  /** Failures are ignored: the next renewal covers for a failed one, and a lease that is not removed expires. */
  private write(until: string | null): Promise<unknown> {
    const patch = { spec: { transfers: { [this.id]: until } } };
    return this.api.patch(Volumes, this.volume.metadata, patch).catch(() => undefined);
  }
}
