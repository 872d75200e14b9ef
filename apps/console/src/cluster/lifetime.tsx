import type { ReactNode } from 'react';
import { isDeleting, type Cluster } from '@ebbtide/sdk/browser';
import { Notice } from '../parts/notice';

function deletionTime(expiresAt: string): string {
  return new Date(expiresAt).toLocaleString([], {
    dateStyle: 'medium',
    timeStyle: 'short',
    hourCycle: 'h23',
  });
}

/** A few words on the cluster's TTL or protection, if it has either. */
export function lifetimeText(cluster: Cluster): string | undefined {
  const { spec } = cluster;
  if (isDeleting(cluster)) return undefined;
  return spec.protected
    ? 'Protected'
    : spec.expiresAt && `Will be deleted on ${deletionTime(spec.expiresAt)}`;
}

export function Lifetime({ cluster, isOwn }: { cluster: Cluster; isOwn: boolean }): ReactNode {
  const { metadata, spec } = cluster;
  const advice = (purpose: string, flag: string): string =>
    isOwn ? ` To ${purpose}, run \`ebb cluster set ${metadata.name} ${flag}\`.` : '';
  if (isDeleting(cluster)) return null;
  if (spec.protected)
    return (
      <Notice tone="good">{`It is protected against deletion.${advice('lift that', '--no-protect')}`}</Notice>
    );
  if (!spec.expiresAt) return null;
  return (
    <Notice tone="warn">{`It will be deleted with all its data on ${deletionTime(spec.expiresAt)}, even if it is asleep or off.${advice('keep it', '--ttl none')}`}</Notice>
  );
}
