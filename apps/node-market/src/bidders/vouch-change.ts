import type { RecordValue } from '@ebbtide/market';
import { EbbtideError, type VouchCommand } from '@ebbtide/sdk';

/** The record that an account's repository has under a bidder's DID. */
export type ExistingVouch = RecordValue | 'malformed' | undefined;

export interface VouchChange {
  action: 'create' | 'overwrite' | 'delete' | 'none';
  discarded?: string;
}

const PLAIN_FIELDS = ['$type', 'kind', 'createdAt'];

/**
 * Decides how to write or remove a vouch. Other atproto applications use the same collection, so a record that says
 * more than a plain vouch is discarded only by force.
 */
export function planVouchChange(
  existing: ExistingVouch,
  { bidder, vouched, force }: Omit<VouchCommand, 'account'>,
): VouchChange {
  if (existing === undefined) return { action: vouched ? 'create' : 'none' };
  if (vouched && existing !== 'malformed' && existing['kind'] !== 'denounce') return { action: 'none' };
  const discarded = describeUnlessPlain(existing);
  if (discarded && !force)
    throw new EbbtideError(
      'conflict',
      `Your record about ${bidder} is ${discarded}, so it was left unchanged. To ${vouched ? 'replace' : 'remove'} it, repeat this with --force.`,
    );
  return { action: vouched ? 'overwrite' : 'delete', discarded };
}

function describeUnlessPlain(record: RecordValue | 'malformed'): string | undefined {
  if (record === 'malformed') return 'a malformed record';
  const { kind = 'vouch', reason } = record;
  const quote = (value: unknown): string => JSON.stringify(String(value).slice(0, 256));
  const others = Object.keys(record).filter((field) => !PLAIN_FIELDS.includes(field));
  const detail =
    typeof reason === 'string'
      ? ` with the reason ${quote(reason)}`
      : others.length > 0 && ` with the further fields ${quote(others.join(', '))}`;
  if (kind === 'vouch') return detail ? `a vouch${detail}` : undefined;
  return `${kind === 'denounce' ? 'a denouncement' : `a record of the kind ${quote(kind)}`}${detail || ''}`;
}
