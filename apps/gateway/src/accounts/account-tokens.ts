import { Clock } from '@ebbtide/clock';
import { AccountChanges, randomId } from '@ebbtide/clusters';
import { EbbtideError, MAX_TOKENS, parseDuration, type Account, type AccountToken } from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import { Tokens } from './tokens';

const DEFAULT_TTL_MS = 90 * 86_400_000;

export function unexpiredTokens({ spec }: Account, now: number): AccountToken[] {
  return (spec.tokens ?? []).filter(({ expiresAt }) => Date.parse(expiresAt) > now);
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
    private readonly clock: Clock,
  ) {}

  /** A token with a name is for automation. One without a name is a user's sign-in. */
  async issue(
    did: string,
    { name, ttl = '', link }: { name?: string; ttl?: string; link?: true } = {},
  ): Promise<AccountToken & { token: string }> {
    const now = this.clock.now();
    const [createdAt, expiresAt] = [new Date(now), new Date(now + (parseDuration(ttl) ?? DEFAULT_TTL_MS))];
    const entry = {
      id: randomId(),
      name,
      link,
      createdAt: createdAt.toISOString(),
      expiresAt: expiresAt.toISOString(),
    };
    await this.changes.change(did, (account) => ({
      tokens: withToken(unexpiredTokens(account, now), entry),
    }));
    return { ...entry, token: await this.tokens.forPerson({ account: did, tokenId: entry.id }, expiresAt) };
  }

  async revoke(did: string, nameOrId: string): Promise<AccountToken> {
    let revoked: AccountToken | undefined;
    await this.changes.change(did, (account) => {
      const unexpired = unexpiredTokens(account, this.clock.now());
      revoked =
        unexpired.find(({ id }) => id === nameOrId) ?? unexpired.find(({ name }) => name === nameOrId);
      return { tokens: unexpired.filter((token) => token !== revoked) };
    });
    if (!revoked) throw new EbbtideError('not-found', `You have no token ${nameOrId}.`);
    return revoked;
  }
}
