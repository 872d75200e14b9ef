import { conditionOf } from '@ebbtide/hosting';
import { MEBIBYTE, toUnits, type Cluster } from '@ebbtide/sdk';

export const STORAGE_LIMITED = 'StorageLimited';
/** etcd keeps every version of an object for up to this long. */
export const HISTORY_MS = 600_000;
const MIN_ALLOWANCE = 64 * MEBIBYTE;
/** Writes come back a little below the mark at which they stopped, so that they don't flap. */
const RESUME_AT = 0.9;

/** Why writes are refused. It is the reason of the condition, and so outlasts a restart. */
const RESTRICTIONS = ['OverLimit', 'FarOverLimit', 'WritingTooFast', 'Frozen'] as const;
export type Restriction = (typeof RESTRICTIONS)[number];

export interface Use {
  /** The keys and values that are stored now. */
  bytes: number;
  /** What was written lately, which etcd keeps until it is compacted. */
  written: number;
  limit: number;
}

export function limitOf({ spec }: Cluster, usual: number): number {
  const limit = spec.storageLimit === undefined ? usual : toUnits(spec.storageLimit);
  return Math.min(limit, 2 ** 50);
}

/** How much a cluster may write in `HISTORY_MS`. */
export function allowanceOf(limit: number): number {
  return Math.max(2 * limit, MIN_ALLOWANCE);
}

/** The `written` above which a restriction begins. It is 0 for those that don't depend on it. */
function writtenMark(restriction: Restriction | undefined, limit: number): number {
  if (restriction === 'Frozen') return 2 * allowanceOf(limit);
  return restriction === 'WritingTooFast' ? allowanceOf(limit) : 0;
}

/** What stays allowed under one restriction can be misused, and the next one bounds that. */
export function restrictionFor(
  { bytes, written, limit }: Use,
  present?: Restriction,
): Restriction | undefined {
  const passes = (restriction: Restriction): boolean => {
    const mark = writtenMark(restriction, limit);
    return written > mark * (writtenMark(present, limit) >= mark ? RESUME_AT : 1);
  };
  if (passes('Frozen')) return 'Frozen';
  if (bytes > limit + allowanceOf(limit)) return 'FarOverLimit';
  if (passes('WritingTooFast')) return 'WritingTooFast';
  return bytes > limit ? 'OverLimit' : undefined;
}

/** Whether the useful writes by which any number of objects could be made to grow are still allowed. */
export function sparesGrowth(restriction: Restriction): boolean {
  return restriction === 'OverLimit' || restriction === 'WritingTooFast';
}

/** Whether an object that is being deleted may be changed. It could be made to grow, so this too has an end. */
export function letsDeletionsFinish(
  restriction: Restriction,
  { bytes, limit }: Omit<Use, 'written'>,
): boolean {
  return restriction !== 'Frozen' && bytes <= limit + 2 * allowanceOf(limit);
}

export function recordedRestriction(cluster: Cluster): Restriction | undefined {
  const reason = conditionOf(cluster, STORAGE_LIMITED)?.reason;
  return RESTRICTIONS.find((each) => each === reason);
}

/** The use that the status tells of, against the limit as it is now. */
export function recordedUse(cluster: Cluster, usualLimit: number): Use {
  const { bytes = 0, limit = usualLimit } = cluster.status.storage ?? {};
  const written = writtenMark(recordedRestriction(cluster), limit);
  return { bytes, written, limit: limitOf(cluster, usualLimit) };
}

/** What holds from a control plane's start until its use is measured. */
export function startingRestriction(cluster: Cluster, usualLimit: number): Restriction | undefined {
  return restrictionFor(recordedUse(cluster, usualLimit), recordedRestriction(cluster));
}

/** What a refused writer is told: the cap, the use and the way out. */
export function explain(restriction: Restriction, use: Omit<Use, 'written'>, note?: string): string {
  return note ? `${reasonFor(restriction, use)} ${note}` : reasonFor(restriction, use);
}

function reasonFor(restriction: Restriction, { bytes, limit }: Omit<Use, 'written'>): string {
  const use = `stores ${mebibytes(bytes)}, and its storage limit is ${mebibytes(limit)}`;
  const pace = `That lets it write ${mebibytes(allowanceOf(limit))} in ${HISTORY_MS / 60_000} minutes`;
  switch (restriction) {
    case 'OverLimit':
    case 'FarOverLimit':
      return `The cluster ${use}. Delete objects, or ask the operator for more, and it can write again.`;
    case 'WritingTooFast':
      return `The cluster ${use}. ${pace}, and it wrote more. Stop what rewrites objects, and it can write again in a few minutes.`;
    case 'Frozen':
      return `The cluster ${use}. ${pace}, and it wrote twice that. It can only be read for a few minutes.`;
  }
}

function mebibytes(bytes: number): string {
  return `${Number((bytes / MEBIBYTE).toFixed(2))} MiB`;
}
