import { keyOf } from '@ebbtide/controller-kit';
import { pollUntil } from '@ebbtide/host';
import type { Hosting } from '@ebbtide/hosting';
import { isHeld, standingGrants, type Grant } from '@ebbtide/sdk';
import { decodeJwt } from 'jose';
import { clusterIdOfIssuer } from '../control-plane/issuer';
import type { Tokens } from '../keys/tokens';
import { grantIdOfUser } from '../tenant/grant-accounts';
import type { Route } from './route';

/** Another replica may have made so fresh a token's grant, and kubectl does not try again after a refusal. */
const FRESH_MS = 10_000;
const WATCH_LAG_MS = 1_000;

/** Whom a request's token names. */
export interface Caller {
  clusterId: string;
  /** The grant that it stands or falls with. */
  grant?: Grant;
  /** The node of the pod that the token was made for. */
  node?: string;
  /** A token that the tenant's own API server issued. Only that server can check it, so it wakes nothing. */
  tenantToken?: string;
}

/** Undefined unless the token is for the cluster that the route names, and its access stands. */
export async function callerOf(
  token: string,
  route: Route,
  tokens: Tokens,
  hosting: Hosting,
): Promise<Caller | undefined> {
  const ours = await tokens.grantOf(token);
  if (ours && Date.now() - ours.issuedAt < FRESH_MS) {
    const isKnown = (): boolean =>
      hosting.cluster(ours.clusterId)?.spec.grants.some(({ id }) => id === ours.grantId) ?? false;
    await pollUntil(isKnown, { timeoutMs: WATCH_LAG_MS });
  }
  const claimed = ours ? {} : claimsOfTenantToken(token);
  const cluster = hosting.cluster(ours?.clusterId ?? claimed.clusterId ?? '');
  if (!cluster || (route.clusterKey ?? keyOf(cluster.metadata)) !== keyOf(cluster.metadata)) return undefined;
  const grantId = ours?.grantId ?? claimed.grantId;
  const grant = cluster.spec.grants.find(({ id }) => id === grantId);
  if (!grant && grantId !== undefined) return undefined;
  const caller = {
    clusterId: cluster.spec.id,
    grant,
    node: claimed.node,
    tenantToken: ours ? undefined : token,
  };
  return stands(caller, hosting, Date.now()) ? caller : undefined;
}

export function stands({ clusterId, grant, node }: Caller, hosting: Hosting, now: number): boolean {
  const cluster = hosting.cluster(clusterId);
  if (!cluster || (grant && !standingGrants(cluster, now).some(({ id }) => id === grant.id))) return false;
  // A bidder could read its pods' tokens, and the API server takes one for as long as its pod is on record.
  return (
    node === undefined ||
    hosting.claimsOf(clusterId).some((claim) => claim.metadata.name === node && isHeld(claim))
  );
}

/** What a token says of itself. The API server verifies all of it, with the signature. */
function claimsOfTenantToken(token: string): { clusterId?: string; node?: string; grantId?: string } {
  try {
    const claims = decodeJwt<{ 'kubernetes.io'?: { node?: { name?: string } } }>(token);
    return {
      clusterId: clusterIdOfIssuer(claims.iss),
      node: claims['kubernetes.io']?.node?.name,
      grantId: grantIdOfUser(String(claims.sub)),
    };
  } catch {
    return {};
  }
}
