import { Clock } from '@ebbtide/clock';
import { InstallationKeys } from '@ebbtide/keys';
import { Injectable } from '@nestjs/common';
import { jwtVerify, SignJWT, type JWTPayload } from 'jose';
import { LRUCache } from 'lru-cache';

const ISSUER = 'ebbtide';

/** An authenticated caller: the account's DID, and the id of the account token that it presented. */
export interface Person {
  account: string;
  tokenId: string;
}

export interface GrantToken {
  clusterId: string;
  grantId: string;
  /** If set, the cluster token is valid only as long as this account token is. */
  person?: Person;
}

type Audience = 'api' | 'front';
type Claims = JWTPayload & { person?: Person };
type Verified<T> = Promise<(T & { issuedAt: number }) | undefined>;

export function bearerOf(authorization: string | undefined): string | undefined {
  return /^Bearer +(\S+)$/i.exec(authorization ?? '')?.[1];
}

/**
 * Signs and verifies the gateway's JWTs. Account tokens have the audience `api`, and cluster tokens, which are for
 * the API proxy, have `front`. So neither kind is accepted in place of the other.
 */
@Injectable()
export class Tokens {
  /** Caches only the check of the signature. Callers check expiry and revocation on every request. */
  private readonly verified = new LRUCache<string, Claims>({ max: 10_000 });

  constructor(
    private readonly keys: InstallationKeys,
    private readonly clock: Clock,
  ) {}

  forPerson({ account, tokenId }: Person, expiresAt: Date): Promise<string> {
    return this.sign('api', { sub: account, jti: tokenId }, expiresAt);
  }

  async personOf(token: string): Verified<Person> {
    const { sub, jti, iat = 0 } = (await this.verify(token, 'api')) ?? {};
    return sub && jti ? { account: sub, tokenId: jti, issuedAt: iat * 1_000 } : undefined;
  }

  forGrant({ clusterId, grantId, person }: GrantToken, expiresAt?: Date): Promise<string> {
    const bound = person && { account: person.account, tokenId: person.tokenId };
    return this.sign('front', { sub: `${clusterId}/${grantId}`, person: bound }, expiresAt);
  }

  async grantOf(token: string): Verified<GrantToken> {
    const { sub, iat = 0, person } = (await this.verify(token, 'front')) ?? {};
    const [clusterId, grantId] = sub?.split('/') ?? [];
    return clusterId && grantId ? { clusterId, grantId, person, issuedAt: iat * 1_000 } : undefined;
  }

  private sign(aud: Audience, claims: Claims, expiresAt?: Date): Promise<string> {
    const exp = expiresAt && Math.ceil(expiresAt.getTime() / 1_000);
    return new SignJWT({ ...claims, aud, exp, iss: ISSUER })
      .setProtectedHeader({ alg: 'HS256' })
      .setIssuedAt(Math.floor(this.clock.now() / 1_000))
      .sign(this.keys.tokenKey);
  }

  private async verify(token: string, audience: Audience): Promise<Claims | undefined> {
    const claims =
      this.verified.get(token) ??
      (await jwtVerify<Claims>(token, this.keys.tokenKey, { algorithms: ['HS256'], issuer: ISSUER }).then(
        ({ payload }) => (this.verified.set(token, payload), payload),
        () => undefined,
      ));
    return claims?.aud === audience && (claims.exp ?? Infinity) * 1_000 > this.clock.now()
      ? claims
      : undefined;
  }
}
