import { createHash } from 'node:crypto';
import {
  authorOf,
  parseAs,
  RbacGrants,
  rbacKey,
  SUBJECT_TEMPLATE,
  workloadAudience,
  workloadSubject,
  XrpcError,
  type MarketReader,
  type ValueOf,
} from '@ebbtide/market';
import { SignJWT, type JWK } from 'jose';
import * as z from 'zod';
import type { Config } from './config';
import type { Contract, ContractStore } from './store';

export const TOKEN_ROUTE = '/v1/oidc/issue';

/** Longer than a cloud's machine may take to boot and join. */
const PREISSUED_TTL_SECONDS = 900;

const tokenRequest = z.object({
  aud: z.string().max(512),
  sub: z.string().max(1_024).optional(),
  ttl: z.int().min(1).max(3_600).default(300),
});

/** The `iss` of the bidder's tokens. A URL serves the key that signs them, and a DID's repository binds it. */
export function issuerOf({ url, account }: Pick<Config, 'url' | 'account'>): string {
  return url ?? account.did;
}

export function hashOfLogin(login: string): string {
  return createHash('sha256').update(login).digest('hex');
}

/** Issues workload tokens, by which a guest proves to its requester which contract it runs under. */
export class Issuer {
  constructor(
    private readonly config: Config,
    private readonly key: JWK & { kid: string },
    private readonly reader: MarketReader,
    private readonly store: ContractStore,
  ) {}

  publicKeys(): { keys: JWK[] } {
    const { kty, crv, x, y, kid } = this.key;
    return { keys: [{ kty, crv, x, y, kid, alg: 'ES256', use: 'sig' }] };
  }

  /** A guest gets a token only for its own subject, and only for an audience that its requester granted. */
  async issue(authorization: string | undefined, body: unknown): Promise<{ token: string }> {
    const loginHash = hashOfLogin(authorization?.replace(/^Bearer /i, '').trim() ?? '');
    const contract = this.store.all().find((each) => each.loginHash === loginHash && !each.end);
    if (!contract) throw new XrpcError(401, 'Unauthorized', "The bearer token must be a running guest's.");
    return { token: await this.sign(contract, parseAs(tokenRequest, body, 'The body')) };
  }

  /** The one token of a guest that can't call the bidder. The same limits apply as to a token that is asked for. */
  preissue(contract: Contract): Promise<string> {
    return this.sign(contract, {
      aud: workloadAudience(authorOf(contract.accept)),
      ttl: PREISSUED_TTL_SECONDS,
    });
  }

  private async sign(contract: Contract, request: z.infer<typeof tokenRequest>): Promise<string> {
    const requester = authorOf(contract.accept);
    const own = workloadSubject(SUBJECT_TEMPLATE, {
      bidder: this.config.account.did,
      requester,
      role: contract.role,
    });
    const { aud, sub = own, ttl } = request;
    if (sub !== own) throw new XrpcError(403, 'Forbidden', `sub must be ${own}.`);

    const iss = issuerOf(this.config);
    const granted = (await this.grantsFor(contract)).map(({ roles }) => roles[contract.role]?.definition);
    if (!granted.some((each) => each?.aud === aud && each.sub === sub && each.iss === iss)) {
      throw new XrpcError(403, 'Forbidden', 'The requester has not granted this audience to this guest.');
    }
    return new SignJWT({ iss, aud, sub, wid_sub: sub })
      .setProtectedHeader({ alg: 'ES256', kid: this.key.kid })
      .setIssuedAt()
      .setExpirationTime(`${ttl}s`)
      .sign(this.key);
  }

  private async grantsFor({ accept, dialect }: Contract): Promise<ValueOf<typeof RbacGrants>[]> {
    const requester = authorOf(accept);
    const byKey = await this.reader.find(requester, RbacGrants, rbacKey(accept.uri));
    if (byKey) return [byKey.value];
    // In the protocol's Deno dialect a grant's record key is a timestamp, so the grants have to be listed.
    return dialect === 'deno'
      ? (await this.reader.list(requester, RbacGrants)).map(({ value }) => value)
      : [];
  }
}
