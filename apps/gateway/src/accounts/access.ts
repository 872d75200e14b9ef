import { Clock } from '@ebbtide/clock';
import { pollUntil } from '@ebbtide/concurrency';
import { AccountCache } from '@ebbtide/hosting';
import { isDeleting, type Account, type AccountToken } from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import { AccountAllowlist } from './account-allowlist';
import type { Person } from './tokens';

/**
 * A new token may refer to something that another replica wrote and our informers have not seen yet. Clients do not
 * retry a 401, so a request with a token younger than this waits for the informers.
 */
const NEW_TOKEN_MS = 10_000;
const WATCH_LAG_MS = 1_000;

export async function waitIfTokenIsNew(tokenAgeMs: number, isKnown: () => boolean): Promise<void> {
  if (tokenAgeMs < NEW_TOKEN_MS) await pollUntil(isKnown, { timeoutMs: WATCH_LAG_MS });
}

export function storedTokens(account: Account | undefined): AccountToken[] {
  return [...(account?.spec.tokens ?? []), ...(account?.spec.narrowTokens ?? [])];
}

export function isSuspendedOrDeleting(account: Account | undefined): boolean {
  return account !== undefined && (account.spec.suspended === true || isDeleting(account));
}

/** Decides whether a signed-in user still has access. It reads only the informers' caches. */
@Injectable()
export class AccountAccess {
  constructor(
    private readonly accounts: AccountCache,
    private readonly allowlist: AccountAllowlist,
    private readonly clock: Clock,
  ) {}

  /** If another replica has just issued the token, waits until this replica's informer and allowlist know of it too. */
  async catchUp(person: Person, issuedAt: number): Promise<void> {
    await waitIfTokenIsNew(this.clock.now() - issuedAt, () => this.tokenOf(person) !== undefined);
    const createdAt = Date.parse(this.tokenOf(person)?.createdAt ?? '');
    if (createdAt > this.allowlist.refreshedAt && !this.allowlist.allows(person.account))
      await this.allowlist.refresh();
  }

  /** Returns undefined if the token was revoked or has expired. */
  tokenOf({ account, tokenId }: Person): AccountToken | undefined {
    const token = storedTokens(this.accounts.get(account)).find(({ id }) => id === tokenId);
    return token && Date.parse(token.expiresAt) > this.clock.now() ? token : undefined;
  }

  hasAccess(person: Person): boolean {
    return (
      this.tokenOf(person) !== undefined &&
      this.allowlist.allows(person.account) &&
      !this.isSuspendedOrDeleting(person.account)
    );
  }

  isSuspendedOrDeleting(account: string): boolean {
    return isSuspendedOrDeleting(this.accounts.get(account));
  }

  /** Whether the operator has removed the account. Losing a vouch or a place in the list is not that. */
  isRemoved(account: string): boolean {
    return this.allowlist.admissionOf(account) === 'removed';
  }

  /** Calls the handler whenever some user may have lost access. */
  onChange(handler: () => void): void {
    this.allowlist.onChange(handler);
    this.accounts.informer.onChange(({ metadata }, { previous, deleted }) => {
      if (deleted || (previous && previous.metadata.generation !== metadata.generation)) handler();
    });
  }
}
