import { Injectable } from '@nestjs/common';
import { jwtVerify, SignJWT, type JWTPayload } from 'jose';
import { LRUCache } from 'lru-cache';
import { InstallationKeys } from './installation-keys';

const ISSUER = 'ebbtide';
const SESSION_MS = 90 * 86_400_000;

type VerifiedGrant = GrantToken & { issuedAt: number };

export interface GrantToken {
  clusterId: string;
  grantId: string;
}

export function bearerOf(authorization: string | undefined): string | undefined {
  return /^Bearer +(\S+)$/i.exec(authorization ?? '')?.[1];
}

/** The tokens that the gateway signs. Their audiences differ, so one kind never passes for the other. */
@Injectable()
export class Tokens {
  /** A grant's token has no expiry, so its check can be remembered. Whether the grant stands is not. */
  private readonly verifiedGrants = new LRUCache<string, VerifiedGrant>({ max: 10_000 });

  constructor(private readonly keys: InstallationKeys) {}

  async forAccount(account: string): Promise<{ token: string; expiresAt: string }> {
    const exp = Math.floor((Date.now() + SESSION_MS) / 1_000);
    return {
      token: await this.sign({ aud: 'api', sub: account, exp }),
      expiresAt: new Date(exp * 1_000).toISOString(),
    };
  }

  async accountOf(token: string): Promise<string | undefined> {
    return (await this.verify(token, 'api'))?.sub;
  }

  forGrant({ clusterId, grantId }: GrantToken): Promise<string> {
    return this.sign({ aud: 'front', sub: `${clusterId}/${grantId}` });
  }

  async grantOf(token: string): Promise<VerifiedGrant | undefined> {
    const known = this.verifiedGrants.get(token);
    if (known) return known;
    const { sub, iat = 0 } = (await this.verify(token, 'front')) ?? {};
    const [clusterId, grantId] = sub?.split('/') ?? [];
    if (!clusterId || !grantId) return undefined;
    const verified = { clusterId, grantId, issuedAt: iat * 1_000 };
    this.verifiedGrants.set(token, verified);
    return verified;
  }

  private sign(claims: JWTPayload): Promise<string> {
    return new SignJWT({ ...claims, iss: ISSUER })
      .setProtectedHeader({ alg: 'HS256' })
      .setIssuedAt()
      .sign(this.keys.tokenKey);
  }

  private verify(token: string, audience: string): Promise<JWTPayload | undefined> {
    return jwtVerify(token, this.keys.tokenKey, { algorithms: ['HS256'], issuer: ISSUER, audience }).then(
      ({ payload }) => payload,
      () => undefined,
    );
  }
}
