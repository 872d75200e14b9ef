import { EbbtideError, MAX_GRANTS, type Grant } from '@ebbtide/sdk';

/** A cluster's grants with one more. Throws if that would be too many. */
export function added(grants: Grant[], grant: Grant): Grant[] {
  if (grants.length < MAX_GRANTS) return [...grants, grant];
  throw new EbbtideError('conflict', `A cluster has at most ${MAX_GRANTS} grants. Revoke one first.`);
}
