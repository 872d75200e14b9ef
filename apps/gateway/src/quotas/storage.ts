import type { WatchedAccounts } from '@ebbtide/hosting';
import { overQuota, toUnits, type Cluster } from '@ebbtide/sdk';
import { limitOf } from '../storage/restriction';

/**
 * The cluster with its storage limit cut to what its owner's other clusters leave of the quota. If that cut
 * anything, `note` says so.
 */
export function withinQuota(
  cluster: Cluster,
  accounts: Pick<WatchedAccounts, 'quotasOf' | 'clustersOf'>,
  usualLimit: number,
): { cluster: Cluster; note?: string } {
  const { account, id } = cluster.spec;
  const { storage } = accounts.quotasOf(account);
  if (storage === undefined) return { cluster };
  const others = accounts.clustersOf(account).filter(({ spec }) => spec.id !== id);
  const room = Math.max(
    0,
    others.reduce((left, { status }) => left - (status.storage?.bytes ?? 0), toUnits(storage)),
  );
  if (room >= limitOf(cluster, usualLimit)) return { cluster };
  return {
    cluster: { ...cluster, spec: { ...cluster.spec, storageLimit: String(room) } },
    note: `${overQuota('storage', storage)}, for all its clusters together.`,
  };
}
