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
import { randomId } from './random-id';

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
  if (present) {
    if (!ttl && (role ?? present.role) === present.role) return undefined;
    // Others may hold its token, and their rights must not change unseen.
    throw new EbbtideError(
      'conflict',
      `Grant ${name} exists, with the role ${present.role} and ${present.expiresAt ? `until ${present.expiresAt}` : 'no end'}. ` +
        'For another role or a ttl, revoke it first or pick another name.',
    );
  }
  if (standing.length >= MAX_GRANTS)
    throw new EbbtideError('conflict', `A cluster has at most ${MAX_GRANTS} grants. Revoke one first.`);
  const expiresAt = ttl && new Date(now + (parseDuration(ttl) ?? 0)).toISOString();
  return [...standing, { name, id: randomId(), role: role ?? 'admin', expiresAt }];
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
  const { name, role, expiresAt } = grant;
  return { name, role, expiresAt, expired: !standingGrants(cluster, now).includes(grant) };
}
