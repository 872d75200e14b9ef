import type { StoredBackup } from '@ebbtide/sdk';

/** How much of the newest backups stays. */
export interface Retention {
  count: number;
  /** Of their own files. */
  bytes: number;
  /** Of the chunks that neither the newest backup nor the baseline needs, if that is limited. */
  volumeBytes?: number;
  /** How far back `count` backups reach on the cluster's schedule. */
  windowMs?: number;
}

export interface ListedBackup extends StoredBackup {
  chunks: string[];
}

/** The backups that stay. They are given newest first, with the size of each chunk. */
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
  // From the baseline onwards, so that backups from before a wipe come before the wiped copies.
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
 * The backups that no lack of room removes, of those given newest first: the newest, the baseline, and the one
 * that will be the next baseline. A node that fills a volume with noise thus can't shorten the window.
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
