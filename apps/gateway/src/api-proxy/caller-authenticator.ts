import { keyOf } from '@ebbtide/controller-kit';
import { Hosting } from '@ebbtide/hosting';
import { clusterIdOfIssuer } from '@ebbtide/keys';
import { isHeld, standingGrants, type Grant } from '@ebbtide/sdk';
import { grantIdOfUser } from '@ebbtide/tenant-objects';
import { Injectable } from '@nestjs/common';
import { decodeJwt } from 'jose';
import { AccountAccess, waitIfTokenIsNew } from '../accounts/access';
import { Tokens, type Person } from '../accounts/tokens';
import type { Route } from './route';
import { SECRET_TOKEN_ISSUER, SecretTokens } from './secret-tokens';

/** The caller that a Kubernetes request's bearer token identifies. */
export interface Caller {
  clusterId: string;
  /** The account whose rate limit the request counts against: the one it is shared with, or else the cluster's owner. */
  account: string;
  /** The caller loses access when this grant expires or is revoked. */
  grant?: Grant;
  /** The caller also loses access when this account token expires or is revoked. */
  person?: Person;
  /** For a pod's ServiceAccount token, the node that the pod is bound to. */
  node?: string;
  /** A token that the tenant's own API server issued. Only that server can verify it, so it never wakes the cluster. */
  tenantToken?: string;
}

/** Authenticates requests to the API proxy from the informers' caches, without calling the tenant's cluster. */
@Injectable()
export class CallerAuthenticator {
  private readonly secretTokens: SecretTokens;

  constructor(
    private readonly hosting: Hosting,
    private readonly tokens: Tokens,
    private readonly access: AccountAccess,
  ) {
    this.secretTokens = new SecretTokens(hosting);
  }

  /** Returns undefined unless the token is for the cluster that the route names, and still gives access. */
  async authenticate(token: string, route: Route): Promise<Caller | undefined> {
    const { hosting } = this;
    const ours = await this.tokens.grantOf(token);
    if (ours) {
      const { clusterId, grantId, person } = ours;
      const hasGrant = (): boolean =>
        hosting.cluster(clusterId)?.spec.grants.some(({ id }) => id === grantId) ?? false;
      await waitIfTokenIsNew(hosting.clock.now() - ours.issuedAt, hasGrant);
      if (person) await this.access.catchUp(person, ours.issuedAt);
    }
    const claimed = ours ? {} : decodeTenantToken(token);
    if (claimed.isOfSecret) claimed.clusterId = await this.secretTokens.clusterIdOf(token, route);
    const cluster = hosting.cluster(ours?.clusterId ?? claimed.clusterId ?? '');
    if (!cluster || (route.clusterKey ?? keyOf(cluster.metadata)) !== keyOf(cluster.metadata))
      return undefined;
    const grantId = ours?.grantId ?? claimed.grantId;
    const grant = cluster.spec.grants.find(({ id }) => id === grantId);
    if (!grant && grantId !== undefined) return undefined;
    const caller = {
      clusterId: cluster.spec.id,
      account: grant?.account ?? cluster.spec.account,
      grant,
      person: ours?.person,
      node: claimed.node,
      tenantToken: ours ? undefined : token,
    };
    return this.hasAccess(caller, this.hosting.clock.now()) ? caller : undefined;
  }

  hasAccess({ clusterId, account, grant, person, node }: Caller, now: number): boolean {
    const { hosting, access } = this;
    const cluster = hosting.cluster(clusterId);
    if (!cluster || (grant && !standingGrants(cluster, now).some(({ id }) => id === grant.id))) return false;
    if (
      access.isSuspendedOrDeleting(cluster.spec.account) ||
      access.isSuspendedOrDeleting(account) ||
      // This also covers the named grants and ServiceAccount tokens that a removed owner may have kept.
      access.isRemoved(account) ||
      (person && !access.hasAccess(person))
    )
      return false;
    // The bidder that ran a node could have read its pods' tokens, and the API server accepts those while the Pod
    // objects exist. So they are refused here once the node is released.
    return (
      node === undefined ||
      hosting.nodeClaimsOf(clusterId).some((claim) => claim.metadata.name === node && isHeld(claim))
    );
  }
}

/** Decodes the token without verifying it. The tenant's API server verifies the signature. */
function decodeTenantToken(token: string): {
  clusterId?: string;
  isOfSecret?: boolean;
  node?: string;
  grantId?: string;
} {
  try {
    const claims = decodeJwt<{ 'kubernetes.io'?: { node?: { name?: string } } }>(token);
    return {
      clusterId: clusterIdOfIssuer(claims.iss),
      isOfSecret: claims.iss === SECRET_TOKEN_ISSUER,
      node: claims['kubernetes.io']?.node?.name,
      grantId: grantIdOfUser(String(claims.sub)),
    };
  } catch {
    return {};
  }
}
