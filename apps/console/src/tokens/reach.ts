import type { Cluster, TokenReport } from '@ebbtide/sdk/browser';

/**
 * Says what a token can use now. A narrow token's scope names the clusters that it was created for, but it reaches only
 * those that still have its grant.
 */
export function reachOf({ id, scope }: TokenReport, clusters: Cluster[]): [reach: string, remark?: string] {
  if (!scope) return ['All clusters'];
  const { role, ownClusters, clusters: named = [] } = scope;
  if (ownClusters)
    return [
      'The clusters that it creates',
      `They are named ${ownClusters.prefix}…, and last at most ${ownClusters.maxTtl}.`,
    ];
  const reached = clusters
    .filter(({ spec }) => spec.grants.some((grant) => grant.id === id))
    .map(({ metadata }) => metadata.name);
  const lost = named.filter((name) => !reached.includes(name));
  return [
    reached.length > 0 ? `${reached.join(', ')}, with the role ${role}` : 'No cluster',
    lost.length > 0 ? `It no longer reaches ${lost.join(', ')}.` : undefined,
  ];
}
