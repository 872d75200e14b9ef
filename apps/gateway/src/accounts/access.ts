import { pollUntil } from '@ebbtide/concurrency';
import { Clock } from '@ebbtide/controller-kit';
import { WatchedAccounts } from '@ebbtide/hosting';
import { isDeleting, type Account, type AccountToken } from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import { Door } from './door';
import type { Person } from './tokens';

/** Another replica may have made what so fresh a token names, and clients do not try again after a refusal. */
const FRESH_MS = 10_000;
const WATCH_LAG_MS = 1_000;

export async function awaitIfFresh(tokenAgeMs: number, isKnown: () => boolean): Promise<void> {
  if (tokenAgeMs < FRESH_MS) await pollUntil(isKnown, { timeoutMs: WATCH_LAG_MS });
}

export function isBarred(account: Account | undefined): boolean {
  return account !== undefined && (account.spec.suspended === true || isDeleting(account));
}

/** Whose access stands. It answers from memory. */
@Injectable()
export class Access {
  constructor(
    private readonly accounts: WatchedAccounts,
    private readonly door: Door,
    private readonly clock: Clock,
  ) {}

  /** For a token that another replica may have issued a moment ago, on a vouch that we have yet to read. */
  async catchUp(person: Person, issuedAt: number): Promise<void> {
    await awaitIfFresh(this.clock.now() - issuedAt, () => this.tokenOf(person) !== undefined);
    const createdAt = Date.parse(this.tokenOf(person)?.createdAt ?? '');
    if (createdAt > this.door.readAt && !this.door.keeps(person.account)) await this.door.read();
  }

  /** Undefined if it is revoked or has expired. */
  tokenOf({ account, tokenId }: Person): AccountToken | undefined {
    const token = this.accounts.get(account)?.spec.tokens?.find(({ id }) => id === tokenId);
    return token && Date.parse(token.expiresAt) > this.clock.now() ? token : undefined;
  }

  stands(person: Person): boolean {
    return (
      this.tokenOf(person) !== undefined && this.door.keeps(person.account) && !this.isBarred(person.account)
    );
  }

  isBarred(account: string): boolean {
    return isBarred(this.accounts.get(account));
  }

  /** When someone's access may have ended. */
  onChange(handler: () => void): void {
    this.door.onChange(handler);
    this.accounts.informer.onChange(({ metadata }, { previous, deleted }) => {
      if (deleted || (previous && previous.metadata.generation !== metadata.generation)) handler();
    });
  }
}
