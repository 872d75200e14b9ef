import { randomId } from '@ebbtide/clusters';
import type { Person } from '@ebbtide/market';
import {
  EbbtideError,
  MAX_GRANTS,
  OWNER_GRANT,
  parseDuration,
  standingGrants,
  type Cluster,
  type Grant,
  type GrantReport,
  type GrantRequest,
} from '@ebbtide/sdk';

/** The cluster's grants with the one that is asked for, or undefined if that stands already. */
export function withGrant(cluster: Cluster, request: GrantRequest, now: number): Grant[] | undefined {
  const { name = OWNER_GRANT, role, ttl } = request;
  if (!request.name && (ttl || (role ?? 'admin') !== 'admin')) {
    throw new EbbtideError(
      'invalid',
      `name must be given with a role or a ttl. Without it the grant is ${OWNER_GRANT}, an admin with no end.`,
    );
  }
  const standing = standingGrants(cluster, now);
  const present = standing.find((grant) => grant.name === name);
  if (present?.account)
    throw new EbbtideError(
      'conflict',
      `Grant ${name} is that of ${present.account}, who alone gets its tokens.`,
    );
  if (present) {
    // A name alone asks for the grant as it is. A role with no ttl asks for one that has no end.
    if (!ttl && (!role || (role === present.role && !present.expiresAt))) return undefined;
    // Others may hold its token, and their rights must not change unseen.
    throw new EbbtideError(
      'conflict',
      `Grant ${name} exists, with the role ${present.role} and ${present.expiresAt ? `until ${present.expiresAt}` : 'no end'}. ` +
        'For another role or lifetime, revoke it first or pick another name. Its name alone gives it as it is.',
    );
  }
  const expiresAt = ttl && new Date(now + (parseDuration(ttl) ?? 0)).toISOString();
  return added(standing, { name, id: randomId(), role: role ?? 'admin', expiresAt });
}

/** Undefined if the person has that role already. Another role is another grant, so nothing of the old one lasts. */
export function withShare(
  cluster: Cluster,
  { did, handle }: Person,
  role: Grant['role'],
  now: number,
): Grant[] | undefined {
  const standing = standingGrants(cluster, now);
  if (standing.some((grant) => grant.account === did && grant.role === role)) return undefined;
  const others = standing.filter(({ account }) => account !== did);
  const id = randomId();
  // It is the person's name in the audit log.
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

function added(grants: Grant[], grant: Grant): Grant[] {
  if (grants.length < MAX_GRANTS) return [...grants, grant];
  throw new EbbtideError('conflict', `A cluster has at most ${MAX_GRANTS} grants. Revoke one first.`);
}

export function grantOfPerson({ metadata, spec }: Cluster, did: string): Grant {
  const grant = spec.grants.find(({ account }) => account === did);
  if (!grant) throw new EbbtideError('not-found', `Cluster ${metadata.name} is not shared with ${did}.`);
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
