import { Clock } from '@ebbtide/clock';
import { AccountChanges, randomId } from '@ebbtide/clusters';
import {
  EbbtideError,
  MAX_TOKENS,
  parseDuration,
  type Account,
  type AccountSpec,
  type AccountToken,
  type TokenRequest,
  type TokenScope,
} from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import { storedTokens } from './access';
import { TokenGrants } from './token-grants';
import { isNarrow } from './token-scope';
import { Tokens } from './tokens';

const DEFAULT_TTL_MS = 90 * 86_400_000;

export function unexpiredTokens(account: Account, now: number): AccountToken[] {
  return storedTokens(account).filter(({ expiresAt }) => Date.parse(expiresAt) > now);
}

/** A version without scopes gives full rights to whatever is in `tokens`, so a narrow token must never be there. */
export function asStored(tokens: AccountToken[]): Pick<AccountSpec, 'tokens' | 'narrowTokens'> {
  return { tokens: tokens.filter((token) => !isNarrow(token)), narrowTokens: tokens.filter(isNarrow) };
}

export function scopeOf({ name, clusters, role, ownClusters }: TokenRequest): TokenScope | undefined {
  if (ownClusters && (clusters ?? role))
    throw new EbbtideError(
      'invalid',
      'A token is limited either to named clusters with a role, or to its own clusters, of which it is admin.',
    );
  if (ownClusters)
    return {
      role: 'admin',
      ownClusters: { prefix: ownClusters.prefix ?? `${name}-`, maxTtl: ownClusters.maxTtl },
    };
  if (clusters && role) return { role, clusters: [...new Set(clusters)] };
  if (clusters ?? role)
    throw new EbbtideError(
      'invalid',
      'A token that is limited to named clusters needs both the clusters and a role.',
    );
  return undefined;
}

export function withToken(unexpired: AccountToken[], token: AccountToken): AccountToken[] {
  const alike = unexpired.filter(({ name }) => !name === !token.name);
  // To make room, an unused console link is dropped before any sign-in.
  const oldest = alike.find(({ link }) => link) ?? alike[0];
  if (!token.name)
    return [...unexpired.filter((each) => alike.length < MAX_TOKENS || each !== oldest), token];
  if (alike.some(({ name }) => name === token.name))
    throw new EbbtideError('conflict', `You already have a token named ${token.name}. Choose another name.`);
  if (alike.length >= MAX_TOKENS)
    throw new EbbtideError(
      'conflict',
      `An account has at most ${MAX_TOKENS} named tokens. Revoke one first.`,
    );
  return [...unexpired, token];
}

/** Issues and revokes an account's tokens. The Account stores each token's id, but never the token itself. */
@Injectable()
export class AccountTokens {
  constructor(
    private readonly changes: AccountChanges,
    private readonly tokens: Tokens,
    private readonly grants: TokenGrants,
    private readonly clock: Clock,
  ) {}

  /** A token with a name is for automation. One without a name is a user's sign-in. */
  async issue(
    did: string,
    { name, ttl = '', link, scope }: { name?: string; ttl?: string; link?: true; scope?: TokenScope } = {},
  ): Promise<AccountToken & { token: string }> {
    const now = this.clock.now();
    const [createdAt, expiresAt] = [new Date(now), new Date(now + (parseDuration(ttl) ?? DEFAULT_TTL_MS))];
    const entry: AccountToken = {
      id: randomId(),
      name,
      link,
      createdAt: createdAt.toISOString(),
      expiresAt: expiresAt.toISOString(),
      ...(scope && { scope }),
    };
    await this.changes.change(did, (account) => asStored(withToken(unexpiredTokens(account, now), entry)));
    if (isNarrow(entry))
      await this.grants.add(did, entry).catch(async (error: unknown) => {
        await this.revoke(did, entry.id);
        throw error;
      });
    return { ...entry, token: await this.tokens.forPerson({ account: did, tokenId: entry.id }, expiresAt) };
  }

  async revoke(did: string, nameOrId: string): Promise<AccountToken> {
    let revoked: AccountToken | undefined;
    await this.changes.change(did, (account) => {
      const unexpired = unexpiredTokens(account, this.clock.now());
      revoked =
        unexpired.find(({ id }) => id === nameOrId) ?? unexpired.find(({ name }) => name === nameOrId);
      return asStored(unexpired.filter((token) => token !== revoked));
    });
    if (!revoked) throw new EbbtideError('not-found', `You have no token ${nameOrId}.`);
    // The token and its kubeconfigs have already stopped working. This deletes its ServiceAccounts too.
    if (isNarrow(revoked)) await this.grants.remove(did, revoked);
    return revoked;
  }
}
