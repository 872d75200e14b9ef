import type { StoredBackup } from '@ebbtide/sdk';

/** Limits on the backups that are kept for a cluster. */
export interface Retention {
  count: number;
  /** The most bytes of backup files, not counting volumes' chunks. */
  bytes: number;
  /** The most bytes of chunks that neither the newest backup nor the baseline needs. See `baselineIndex`. */
  volumeBytes?: number;
  /** How far back `count` backups reach on the cluster's schedule. */
  windowMs?: number;
}

export interface ListedBackup extends StoredBackup {
  chunks: string[];
}

/** Selects the backups to keep. `backups` must be newest first, and `sizes` has the size of each chunk. */
export function retained(
  backups: ListedBackup[],
  keep: Retention,
  sizes: Map<string, number>,
): ListedBackup[] {
  let bytes = 0;
  const recent = backups.filter((backup, index) => {
    bytes += backup.bytes;
    return index === 0 || (index < keep.count && bytes <= keep.bytes);
  });
  const baseline = baselineIndex(recent, keep.windowMs);
  const kept = new Set(essential(recent, keep.windowMs));
  const counted = new Set([recent[0], recent[baseline]].flatMap((backup) => backup?.chunks ?? []));
  let volumeBytes = 0;
  // Start from the baseline, so that if a volume was wiped, backups from before the wipe are preferred.
  for (const backup of [...recent.slice(0, baseline).reverse(), ...recent.slice(baseline + 1)]) {
    const added = backup.chunks.reduce((sum, id) => sum + (counted.has(id) ? 0 : (sizes.get(id) ?? 0)), 0);
    if (added > 0 && volumeBytes + added > (keep.volumeBytes ?? Infinity) && !kept.has(backup)) continue;
    volumeBytes += added;
    for (const id of backup.chunks) counted.add(id);
    kept.add(backup);
  }
  return backups.filter((backup) => kept.has(backup));
}

/**
 * The backups that are kept even when space is short: the newest, the baseline, and the next baseline. A node that
 * fills a volume with random data thus can't push older backups out. `backups` must be newest first.
 */
export function essential(backups: ListedBackup[], windowMs: number | undefined): ListedBackup[] {
  const baseline = baselineIndex(backups, windowMs);
  return backups.filter((_, index) => [0, baseline - 1, baseline].includes(index));
}

/** The baseline is the newest backup that is a whole window older than the newest, or else the oldest. */
function baselineIndex(backups: ListedBackup[], windowMs = Infinity): number {
  const [newest = 0, ...older] = backups.map(({ takenAt }) => Date.parse(takenAt));
  const index = older.findIndex((takenAt) => newest - takenAt >= windowMs);
  return index < 0 ? older.length : index + 1;
}
