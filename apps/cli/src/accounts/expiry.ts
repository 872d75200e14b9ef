import type { Cluster } from '@ebbtide/sdk';
import { progress } from '../output';
import { plain } from '../text';

export function warnOfExpiry(warning: string | undefined): void {
  if (warning) progress(`Warning: ${plain(warning)}`);
}

/** An account's clusters all have the same warning, which is printed once. */
export function warnOfExpiryIn(clusters: Cluster[]): void {
  const conditions = clusters.flatMap(({ status }) => status.conditions ?? []);
  warnOfExpiry(conditions.find(({ type }) => type === 'AuthorizationExpiring')?.message);
}
