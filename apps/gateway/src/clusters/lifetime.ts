import { EbbtideError, parseDuration, type ClusterSpec, type ClusterUpdate } from '@ebbtide/sdk';
import type { Lifetime } from '../accounts/token-scope';

export type LifetimeFields = Pick<ClusterSpec, 'ttl' | 'expiresAt' | 'protected'>;

/** The fields that a cluster has after a request. A TTL in the request counts from now. */
export function lifetimeAfter(
  name: string,
  before: LifetimeFields,
  request: Pick<ClusterUpdate, 'ttl' | 'protected'>,
  now: number,
): LifetimeFields {
  const { ttl } = request;
  const isProtected = request.protected ?? before.protected;
  if (ttl && request.protected)
    throw new EbbtideError('invalid', `Cluster ${name} can have a TTL or be protected, but not both.`);
  if (ttl && isProtected)
    throw new EbbtideError(
      'conflict',
      `Cluster ${name} is protected, which excludes a TTL. Lift the protection too, with --no-protect or \`protected: false\`.`,
    );
  if (request.protected && ttl === undefined && before.expiresAt)
    throw new EbbtideError(
      'conflict',
      `Cluster ${name} has a TTL, which excludes protection. Remove the TTL too, with --ttl none.`,
    );
  const protection = { protected: isProtected || undefined };
  if (ttl === undefined) return { ttl: before.ttl, expiresAt: before.expiresAt, ...protection };
  if (ttl === null) return protection;
  return { ttl, expiresAt: new Date(now + (parseDuration(ttl) ?? NaN)).toISOString(), ...protection };
}

export function lifetimeOf(fields: LifetimeFields): Lifetime {
  return {
    expiresAt: fields.expiresAt === undefined ? undefined : Date.parse(fields.expiresAt),
    isProtected: fields.protected === true,
  };
}
