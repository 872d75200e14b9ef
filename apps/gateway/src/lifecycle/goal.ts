import { isDeleting, type Cluster, type NodeClaim } from '@ebbtide/sdk';

export type Goal = 'serve' | 'drain' | 'stop' | 'erase' | 'hold';

/** What a cluster should be brought to next. */
export function goalOf(cluster: Cluster, claims: readonly NodeClaim[]): Goal {
  if (isDeleting(cluster)) return claims.length > 0 ? 'drain' : 'erase';
  if (cluster.status.phase === 'Draining') return 'hold';
  // Giving a node back ends with deleting its Node, which needs the API server.
  const holdsNodes = claims.some(({ status }) => status.teardown !== 'Done');
  return cluster.spec.running || holdsNodes ? 'serve' : 'stop';
}
