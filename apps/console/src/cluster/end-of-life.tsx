import type { ReactNode } from 'react';
import { endOfLifeOf, type Cluster } from '@ebbtide/sdk/browser';
import { Notice } from '../parts/notice';
import { useQuery } from '../query';
import { useRefreshes } from './refreshes';

/** A warning if the cluster's Kubernetes minor version has ended. Only its owner is told how to upgrade it. */
export function EndOfLife({ cluster, isOwn }: { cluster: Cluster; isOwn: boolean }): ReactNode {
  const versions = useQuery((client) => client.listVersions(), useRefreshes(3_600_000));
  const ended = endOfLifeOf(cluster, versions.value ?? []);
  return ended && <Notice tone="warn">{isOwn ? `${ended.found} ${ended.mend}` : ended.found}</Notice>;
}
