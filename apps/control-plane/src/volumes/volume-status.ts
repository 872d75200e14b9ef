import { MEBIBYTE, type Volume, type VolumeProblem, type VolumeStatus } from '@ebbtide/sdk';
import type { HostPort } from '@ebbtide/sockets';
import { RESTORE_LEASE_PREFIX, type ServerReport } from '@ebbtide/volumes';

/** A smaller relative change in an attached volume's disk usage is not written to its status. */
const NOTABLE_SHARE = 0.02;

export const IMAGE_MISSING: VolumeProblem = {
  reason: 'ImageMissing',
  message:
    "This volume's data is missing from the installation, and no empty volume is made in its place. The operator can put its disk back, or `ebb cluster restore-volume` restores it from a stored backup.",
};

/** When the last lease ends that a backup or restore holds on the volume's server. */
export function leasedUntil({ spec }: Volume): number {
  return Math.max(0, ...Object.values(spec.transfers ?? {}).map(Date.parse));
}

/** A disk is created only on first use or for a restore, so that an empty one never blocks recovering a lost disk. */
export function mayCreateDisk({ spec, status }: Volume, now: number): boolean {
  return (
    !status.created ||
    Object.entries(spec.transfers ?? {}).some(
      ([id, until]) => id.startsWith(RESTORE_LEASE_PREFIX) && Date.parse(until) > now,
    )
  );
}

export function statusWhileServed(
  { status }: Volume,
  address: HostPort,
  { image, attachment, problem }: ServerReport,
): VolumeStatus {
  const known = status.usedBytes;
  const isAsKnown =
    image &&
    known !== undefined &&
    Math.abs(image.usedBytes - known) < Math.max(MEBIBYTE, known * NOTABLE_SHARE);
  return {
    ...status,
    created: status.created || image ? true : undefined,
    usedBytes: isAsKnown ? known : (image?.usedBytes ?? known),
    server: { ...address, size: image?.size ?? 0, attachment },
    problem: !image && status.created ? IMAGE_MISSING : problem,
  };
}

/** `last` is the server's final report, if any. A missing image is the only problem that persists without a server. */
export function statusWhileStopped({ status }: Volume, last: ServerReport | undefined): VolumeStatus {
  const isMissing = last ? !last.image && status.created : status.problem?.reason === 'ImageMissing';
  return {
    ...status,
    created: status.created || last?.image ? true : undefined,
    usedBytes: last?.image?.usedBytes ?? status.usedBytes,
    server: undefined,
    problem: isMissing ? IMAGE_MISSING : undefined,
  };
}
