import { randomId } from '@ebbtide/clusters';
import type { Person } from '@ebbtide/market';
import {
  EbbtideError,
  OWNER_GRANT,
  parseDuration,
  standingGrants,
  type Cluster,
  type Grant,
  type GrantReport,
  type GrantRequest,
  type NarrowToken,
} from '@ebbtide/sdk';
import { added } from '../accounts/grant-limit';
import { grantOfToken } from '../accounts/token-scope';

/** Returns the cluster's grants with the requested one added, or undefined if it already exists. */
export function withGrant(cluster: Cluster, request: GrantRequest, now: number): Grant[] | undefined {
  const { name = OWNER_GRANT, role, ttl } = request;
  if (!request.name && (ttl || (role ?? 'admin') !== 'admin')) {
    throw new EbbtideError(
      'invalid',
      `A grant with a role or a ttl needs a name. Without a name you get the grant ${OWNER_GRANT}, which is an admin and never expires.`,
    );
  }
  const current = standingGrants(cluster, now);
  const present = current.find((grant) => grant.name === name);
  if (present?.account)
    throw new EbbtideError(
      'conflict',
      `Grant ${name} shares the cluster with another account, and only that account can get its tokens.`,
    );
  if (present) {
    // A request with only a name matches the existing grant. A role without a ttl matches only a grant that never
    // expires.
    if (!ttl && (!role || (role === present.role && !present.expiresAt))) return undefined;
    // Others may hold the grant's token, so its role or lifetime must not change silently.
    throw new EbbtideError(
      'conflict',
      `Grant ${name} exists, with the role ${present.role} and ${present.expiresAt ? `until ${present.expiresAt}` : 'no end'}. ` +
        'For another role or lifetime, revoke it first or pick another name. To use the existing grant, give only its name.',
    );
  }
  const expiresAt = ttl && new Date(now + (parseDuration(ttl) ?? 0)).toISOString();
  return added(current, { name, id: randomId(), role: role ?? 'admin', expiresAt });
}

/** Returns undefined if the account already has that role. A new role gets a new grant, which revokes the old tokens. */
export function withShare(
  cluster: Cluster,
  { did, handle }: Person,
  role: Grant['role'],
  now: number,
): Grant[] | undefined {
  const current = standingGrants(cluster, now);
  if (current.some((grant) => grant.account === did && grant.role === role)) return undefined;
  const others = current.filter(({ account }) => account !== did);
  const id = randomId();
  // The grant's name identifies the user in the audit log, so it is derived from their handle.
  const wanted = (handle ?? did)
    .toLowerCase()
    .slice(0, 56)
    .replace(/[^a-z0-9]+/g, '-')
    .replace(/^-|-$/g, '');
  const isFree = wanted && wanted !== OWNER_GRANT && others.every(({ name }) => name !== wanted);
  return added(others, {
    name: isFree ? wanted : `${wanted || 'person'}-${id.slice(0, 6)}`,
    id,
    role,
    account: did,
  });
}

/** `named` is how the request named the account, which the error repeats. */
export function grantOfPerson({ metadata, spec }: Cluster, did: string, named = did): Grant {
  const grant = spec.grants.find(({ account }) => account === did);
  if (!grant) throw new EbbtideError('not-found', `Cluster ${metadata.name} is not shared with ${named}.`);
  return grant;
}

export function requireGrantOfToken(cluster: Cluster, token: NarrowToken): Grant {
  const grant = grantOfToken(token, cluster);
  if (!grant) throw new EbbtideError('not-found', `You have no cluster ${cluster.metadata.name}.`);
  return grant;
}

export function withoutGrant(cluster: Cluster, name: string, now: number): Grant[] {
  return standingGrants(cluster, now).filter((grant) => grant.name !== name);
}

export function grantNamed({ metadata, spec }: Cluster, name: string): Grant {
  const grant = spec.grants.find((each) => each.name === name);
  if (!grant) throw new EbbtideError('not-found', `Cluster ${metadata.name} has no grant ${name}.`);
  return grant;
}

export function reportOf(cluster: Cluster, grant: Grant, now: number): GrantReport {
  const { name, role, account, expiresAt } = grant;
  return { name, role, account, expiresAt, expired: !standingGrants(cluster, now).includes(grant) };
}
