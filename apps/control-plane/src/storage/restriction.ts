import { conditionOf } from '@ebbtide/hosting';
import { MEBIBYTE, toUnits, type Cluster } from '@ebbtide/sdk';
import { HISTORY_MS } from '../etcd/history';

export const STORAGE_LIMITED = 'StorageLimited';
const MIN_ALLOWANCE = 64 * MEBIBYTE;
/** A restriction is lifted only below this share of its threshold, so that it does not flap. */
const RESUME_AT = 0.9;

/** Why writes are refused. The value is stored as the reason of the StorageLimited condition, so it survives a restart. */
const RESTRICTIONS = ['OverLimit', 'FarOverLimit', 'WritingTooFast', 'Frozen'] as const;
export type Restriction = (typeof RESTRICTIONS)[number];

export interface Use {
  /** The size of the keys and values that are stored now. */
  bytes: number;
  /** The bytes written recently, which etcd keeps until its next compaction. */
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

/** The value of `written` above which a restriction applies. It is 0 for restrictions that don't depend on `written`. */
function writtenThreshold(restriction: Restriction | undefined, limit: number): number {
  if (restriction === 'Frozen') return 2 * allowanceOf(limit);
  return restriction === 'WritingTooFast' ? allowanceOf(limit) : 0;
}

/** The restrictions escalate, because the writes that one still allows could be abused to store more. */
export function restrictionFor(
  { bytes, written, limit }: Use,
  present?: Restriction,
): Restriction | undefined {
  const exceeds = (restriction: Restriction): boolean => {
    const threshold = writtenThreshold(restriction, limit);
    return written > threshold * (writtenThreshold(present, limit) >= threshold ? RESUME_AT : 1);
  };
  if (exceeds('Frozen')) return 'Frozen';
  if (bytes > limit + allowanceOf(limit)) return 'FarOverLimit';
  if (exceeds('WritingTooFast')) return 'WritingTooFast';
  return bytes > limit ? 'OverLimit' : undefined;
}

/** Whether the restriction still allows controller updates, pod statuses and scaling, all of which can enlarge objects. */
export function allowsGrowth(restriction: Restriction): boolean {
  return restriction === 'OverLimit' || restriction === 'WritingTooFast';
}

/** Whether an object that is being deleted may still be updated. Such updates can enlarge it, so this has a limit too. */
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

/** The use that is recorded in the Cluster's status, with the current limit. */
export function recordedUse(cluster: Cluster, defaultLimit: number): Use {
  const { bytes = 0, limit = defaultLimit } = cluster.status.storage ?? {};
  const written = writtenThreshold(recordedRestriction(cluster), limit);
  return { bytes, written, limit: limitOf(cluster, defaultLimit) };
}

/** The restriction that applies from a control plane's start until its use of etcd has been measured. */
export function startingRestriction(cluster: Cluster, defaultLimit: number): Restriction | undefined {
  return restrictionFor(recordedUse(cluster, defaultLimit), recordedRestriction(cluster));
}

/** The message for a refused write: the current use, the limit, and what to do. */
export function explain(
  restriction: Restriction,
  { bytes, limit }: Omit<Use, 'written'>,
  note?: string,
): string {
  const use = `stores ${mebibytes(bytes)}, and its storage limit is ${mebibytes(limit)}`;
  const pace = `That lets it write ${mebibytes(allowanceOf(limit))} in ${HISTORY_MS / 60_000} minutes`;
  const overLimit = 'Delete objects, or ask the operator for more, and it can write again.';
  const advice: Record<Restriction, string> = {
    OverLimit: overLimit,
    FarOverLimit: overLimit,
    WritingTooFast: `${pace}, and it wrote more. Stop what rewrites objects, and it can write again in a few minutes.`,
    Frozen: `${pace}, and it wrote twice that. It can only be read for a few minutes.`,
  };
  return `The cluster ${use}. ${advice[restriction]}${note ? ` ${note}` : ''}`;
}

function mebibytes(bytes: number): string {
  return `${Number((bytes / MEBIBYTE).toFixed(2))} MiB`;
}
