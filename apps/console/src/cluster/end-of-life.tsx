import type { ReactNode } from 'react';
import { endOfLifeOf, type Cluster } from '@ebbtide/sdk/browser';
import { Message } from '../parts/notice';
import { useQuery } from '../query';
import { useRefreshes } from '../refreshes';

/** A warning if the cluster's Kubernetes minor version has ended. Only its owner is told how to upgrade it. */
export function EndOfLife({ cluster, isOwn }: { cluster: Cluster; isOwn: boolean }): ReactNode {
  const versions = useQuery((client) => client.listVersions(), useRefreshes(3_600_000));
  const ended = endOfLifeOf(cluster, versions.value ?? []);
  if (!ended) return null;
  // Not an alert, which a screen reader would announce at each visit.
  return (
    <p className="notice warn">
      <Message>{isOwn ? `${ended.found} ${ended.mend}` : ended.found}</Message>
    </p>
  );
}
