import type { AccountCache } from '@ebbtide/hosting';
import { overQuota, toUnits, type Cluster } from '@ebbtide/sdk';
import { limitOf } from './restriction';

type Accounts = Pick<AccountCache, 'quotasOf' | 'clustersOf'>;

/** The bytes left of an account's storage quota, not counting the cluster with the id `exceptId`. */
export function storageRoom(
  accounts: Accounts,
  account: string,
  exceptId?: string,
): { room: number; note?: string } {
  const { storage } = accounts.quotasOf(account);
  if (storage === undefined) return { room: Infinity };
  const others = accounts.clustersOf(account).filter(({ spec }) => spec.id !== exceptId);
  const room = others.reduce((left, { status }) => left - (status.storage?.bytes ?? 0), toUnits(storage));
  return {
    room: Math.max(0, room),
    note: `${overQuota('storage', storage)}, for all its clusters together.`,
  };
}

/**
 * Returns the cluster with its storage limit lowered to what the account's other clusters leave of the quota. If the
 * limit was lowered, `note` explains why.
 */
export function withinQuota(
  cluster: Cluster,
  accounts: Accounts,
  defaultLimit: number,
): { cluster: Cluster; note?: string } {
  const { room, note } = storageRoom(accounts, cluster.spec.account, cluster.spec.id);
  if (room >= limitOf(cluster, defaultLimit)) return { cluster };
  return { cluster: { ...cluster, spec: { ...cluster.spec, storageLimit: String(room) } }, note };
}
