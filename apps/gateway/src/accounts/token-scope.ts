// Decides what a narrow token may do. It reaches exactly the clusters that have a grant with the token's id, so a new
// cluster under an old name inherits nothing. Each function takes undefined for a caller that is not narrow.
import {
  EbbtideError,
  parseDuration,
  ROLES,
  type AccountToken,
  type Cluster,
  type Grant,
  type NarrowToken,
} from '@ebbtide/sdk';

/**
 * What a route needs of a narrow token. A role is needed in the cluster that the route's `:name` names, and `creator`
 * needs the token to have created that cluster. With `nothing`, the handler itself keeps to the token's scope.
 */
export type Need = Grant['role'] | 'creator' | 'nothing';

/** What decides when a cluster is deleted. `expiresAt` is in milliseconds. */
export interface Lifetime {
  expiresAt: number | undefined;
  isProtected: boolean;
}

export function isNarrow(token: AccountToken | undefined): token is NarrowToken {
  return token !== undefined && 'scope' in token;
}

/** The grant that gives the token a cluster. Its name identifies the token in the cluster's audit log. */
export function grantFor({ id, name, scope, expiresAt }: NarrowToken): Grant {
  return { name: `token-${name.slice(0, 48)}-${id.slice(0, 6)}`, id, role: scope.role, expiresAt };
}

export function grantOfToken(token: NarrowToken, { spec }: Cluster): Grant | undefined {
  return spec.grants.find(({ id }) => id === token.id);
}

export function reaches(token: NarrowToken | undefined, cluster: Cluster): boolean {
  return !token || grantOfToken(token, cluster) !== undefined;
}

/** Hides who else has access to the cluster. */
export function seenByToken(token: NarrowToken | undefined, cluster: Cluster): Cluster {
  if (!token) return cluster;
  const grants = cluster.spec.grants.filter(({ id }) => id === token.id);
  return { ...cluster, spec: { ...cluster.spec, grants }, status: { ...cluster.status, grants: undefined } };
}

export function visibleTo(token: NarrowToken | undefined, clusters: Cluster[]): Cluster[] {
  return clusters.filter((cluster) => reaches(token, cluster)).map((cluster) => seenByToken(token, cluster));
}

/** A cluster that the token does not reach gets the same error as one that does not exist. */
export function requireAccess(
  token: NarrowToken | undefined,
  cluster: Cluster,
  need: Exclude<Need, 'nothing'>,
): void {
  if (!token) return;
  const { name } = cluster.metadata;
  const grant = grantOfToken(token, cluster);
  if (!grant) throw new EbbtideError('not-found', `You have no cluster ${name}.`);
  if (need === 'creator') {
    if (!token.scope.ownClusters) throw refusal(token, 'may do this only to a cluster that it created');
  } else if (ROLES.indexOf(grant.role) < ROLES.indexOf(need)) {
    throw refusal(token, `has the role ${grant.role} in cluster ${name}, and this needs ${need}`);
  }
}

/**
 * Checks a cluster that is about to be created, and returns the grants to add to it. The name is checked before
 * anything is read, so that the answer does not depend on the account's other clusters.
 */
export function admitNewCluster(
  token: NarrowToken | undefined,
  name: string,
  lifetime: Lifetime,
  now: number,
): Grant[] {
  if (!token) return [];
  const { ownClusters } = token.scope;
  if (!ownClusters) throw refusal(token, 'may not create clusters');
  if (!name.startsWith(ownClusters.prefix))
    throw refusal(token, `may create only clusters whose names start with ${ownClusters.prefix}`);
  requireWithinMaxTtl(token, ownClusters.maxTtl, lifetime, now);
  return [grantFor(token)];
}

/** The longest TTL counts from the cluster's creation, so that repeated changes can't keep a cluster for ever. */
export function admitLifetimeChange(
  token: NarrowToken | undefined,
  cluster: Cluster,
  [before, after]: [Lifetime, Lifetime],
): void {
  if (!token || (before.expiresAt === after.expiresAt && before.isProtected === after.isProtected)) return;
  const { ownClusters } = token.scope;
  if (!ownClusters)
    throw refusal(token, 'may change the TTL or the protection only of a cluster that it created');
  if (before.isProtected) throw refusal(token, "may not lift a cluster's protection");
  // A creationTimestamp is rounded down to the second.
  const createdAt = Date.parse(cluster.metadata.creationTimestamp ?? '') + 1_000;
  requireWithinMaxTtl(token, ownClusters.maxTtl, after, createdAt);
}

function requireWithinMaxTtl(token: NarrowToken, maxTtl: string, lifetime: Lifetime, from: number): void {
  if (lifetime.isProtected) throw refusal(token, 'may not protect a cluster');
  if ((lifetime.expiresAt ?? Infinity) <= from + (parseDuration(maxTtl) ?? 0)) return;
  throw refusal(token, `must give a cluster a TTL that ends at most ${maxTtl} after the cluster's creation`);
}

export function refusal({ name }: NarrowToken, rule: string): EbbtideError {
  return new EbbtideError('forbidden', `The narrow token ${name} ${rule}.`);
}
