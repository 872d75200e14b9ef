import { keyOf } from '@ebbtide/controller-kit';
import { Hosting } from '@ebbtide/hosting';
import { clusterIdOfIssuer } from '@ebbtide/keys';
import { isHeld, standingGrants, type Grant } from '@ebbtide/sdk';
import { grantIdOfUser } from '@ebbtide/tenant-objects';
import { Injectable } from '@nestjs/common';
import { decodeJwt } from 'jose';
import { Access, awaitIfFresh } from '../accounts/access';
import { Tokens, type Person } from '../accounts/tokens';
import type { Route } from './route';
import { SECRET_TOKEN_ISSUER, SecretTokens } from './secret-tokens';

/** Whom a request's token names. */
export interface Caller {
  clusterId: string;
  /** Whose quota it counts against: the person's, or else the owner's. */
  account: string;
  /** The grant that it stands or falls with. */
  grant?: Grant;
  /** And the sign-in. */
  person?: Person;
  /** The node of the pod that the token was made for. */
  node?: string;
  /** A token that the tenant's own API server issued. Only that server can check it, so it wakes nothing. */
  tenantToken?: string;
}

/** Checks the front's tokens against the watched resources, with no call to a cluster. */
@Injectable()
export class Callers {
  private readonly secretTokens: SecretTokens;

  constructor(
    private readonly hosting: Hosting,
    private readonly tokens: Tokens,
    private readonly access: Access,
  ) {
    this.secretTokens = new SecretTokens(hosting);
  }

  /** Undefined unless the token is for the cluster that the route names, and its access stands. */
  async of(token: string, route: Route): Promise<Caller | undefined> {
    const { hosting } = this;
    const ours = await this.tokens.grantOf(token);
    if (ours) {
      const { clusterId, grantId, person } = ours;
      const hasGrant = (): boolean =>
        hosting.cluster(clusterId)?.spec.grants.some(({ id }) => id === grantId) ?? false;
      await awaitIfFresh(hosting.clock.now() - ours.issuedAt, hasGrant);
      if (person) await this.access.catchUp(person, ours.issuedAt);
    }
    const claimed = ours ? {} : claimsOfTenantToken(token);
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
    return this.stands(caller, this.hosting.clock.now()) ? caller : undefined;
  }

  stands({ clusterId, account, grant, person, node }: Caller, now: number): boolean {
    const { hosting, access } = this;
    const cluster = hosting.cluster(clusterId);
    if (!cluster || (grant && !standingGrants(cluster, now).some(({ id }) => id === grant.id))) return false;
    if (
      access.isBarred(cluster.spec.account) ||
      access.isBarred(account) ||
      (person && !access.stands(person))
    )
      return false;
    // A bidder could read its pods' tokens, and the API server takes one for as long as its pod is on record.
    return (
      node === undefined ||
      hosting.claimsOf(clusterId).some((claim) => claim.metadata.name === node && isHeld(claim))
    );
  }
}

/** What a token says of itself. The API server verifies all of it, with the signature. */
function claimsOfTenantToken(token: string): {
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
