import { AccountChanges, randomId } from '@ebbtide/clusters';
import { Clock } from '@ebbtide/controller-kit';
import { EbbtideError, MAX_TOKENS, parseDuration, type Account, type AccountToken } from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import { Tokens } from './tokens';

const USUAL_MS = 90 * 86_400_000;

export function standingTokens({ spec }: Account, now: number): AccountToken[] {
  return (spec.tokens ?? []).filter(({ expiresAt }) => Date.parse(expiresAt) > now);
}

export function withToken(standing: AccountToken[], token: AccountToken): AccountToken[] {
  const alike = standing.filter(({ name }) => !name === !token.name);
  // An unused link goes before any sign-in.
  const oldest = alike.find(({ link }) => link) ?? alike[0];
  if (!token.name) return [...standing.filter((each) => alike.length < MAX_TOKENS || each !== oldest), token];
  if (alike.some(({ name }) => name === token.name))
    throw new EbbtideError('conflict', `name must be new: you have a token ${token.name} already.`);
  if (alike.length >= MAX_TOKENS)
    throw new EbbtideError(
      'conflict',
      `An account has at most ${MAX_TOKENS} named tokens. Revoke one first.`,
    );
  return [...standing, token];
}

/** Issues and revokes an account's tokens. Only their ids are stored. */
@Injectable()
export class AccountTokens {
  constructor(
    private readonly changes: AccountChanges,
    private readonly tokens: Tokens,
    private readonly clock: Clock,
  ) {}

  /** With no name, it is a person's sign-in. */
  async issue(
    did: string,
    { name, ttl = '', link }: { name?: string; ttl?: string; link?: true } = {},
  ): Promise<AccountToken & { token: string }> {
    const now = this.clock.now();
    const [createdAt, expiresAt] = [new Date(now), new Date(now + (parseDuration(ttl) ?? USUAL_MS))];
    const entry = {
      id: randomId(),
      name,
      link,
      createdAt: createdAt.toISOString(),
      expiresAt: expiresAt.toISOString(),
    };
    await this.changes.change(did, (account) => ({ tokens: withToken(standingTokens(account, now), entry) }));
    return { ...entry, token: await this.tokens.forPerson({ account: did, tokenId: entry.id }, expiresAt) };
  }

  async revoke(did: string, nameOrId: string): Promise<AccountToken> {
    let revoked: AccountToken | undefined;
    await this.changes.change(did, (account) => {
      const standing = standingTokens(account, this.clock.now());
      revoked = standing.find(({ id }) => id === nameOrId) ?? standing.find(({ name }) => name === nameOrId);
      return { tokens: standing.filter((token) => token !== revoked) };
    });
    if (!revoked) throw new EbbtideError('not-found', `You have no token ${nameOrId}.`);
    return revoked;
  }
}
