import { Clock } from '@ebbtide/clock';
import { within } from '@ebbtide/concurrency';
import { isDeleting, type Account, type AccountReport } from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import pLimit from 'p-limit';
import { AccountAllowlist } from './account-allowlist';
import { AccountReports } from './reports';

const AT_ONCE = 8;
const WAIT_MS = 2_000;
/** An association that is being made, or could not be read, is likely to change soon. */
const REREAD_MS = { changing: 10_000, settled: 300_000 };
const MAX_AGE_MS = 600_000;

type State = NonNullable<AccountReport['association']>;

interface Reading {
  state: State;
  at: number;
  /** The Account's `status.associated` when the read began. A change of it outdates the reading. */
  wasEndorsed: boolean | undefined;
}

/**
 * Remembers each account's association, for the operator's list. Half of an association is in the account's DID
 * document, which nothing watches, so it is read when the list is asked for.
 */
@Injectable()
export class AssociationCache {
  private readonly readings = new Map<string, Reading>();
  private readonly reading = new Set<string>();
  private readonly limit = pLimit(AT_ONCE);

  constructor(
    private readonly reports: AccountReports,
    private readonly allowlist: AccountAllowlist,
    private readonly clock: Clock,
  ) {}

  /** Takes all accounts, and reads those that are due. A slow read goes on after this resolves. */
  async refresh(accounts: Account[]): Promise<void> {
    const relevant = accounts.filter((account) => this.isRelevant(account));
    const dids = new Set(relevant.map(({ spec }) => spec.did));
    for (const did of this.readings.keys()) if (!dids.has(did)) this.readings.delete(did);
    const due = relevant.filter((account) => this.isDue(account));
    await within(WAIT_MS, Promise.all(due.map((account) => this.read(account))));
  }

  of(account: Account): State | undefined {
    return this.isRelevant(account) ? (this.readingOf(account, MAX_AGE_MS)?.state ?? 'unknown') : undefined;
  }

  /** An account that is barred, or has not authorised Ebbtide, has to change that first. */
  private isRelevant(account: Account): boolean {
    const { did, suspended } = account.spec;
    const { authorization = 'None' } = account.status;
    return authorization !== 'None' && !suspended && !isDeleting(account) && this.allowlist.allows(did);
  }

  private isDue(account: Account): boolean {
    const { did, associated: hasAsked } = account.spec;
    const state = this.readings.get(did)?.state;
    const isChanging = state === 'unknown' || (hasAsked && state !== 'associated');
    return !this.reading.has(did) && !this.readingOf(account, REREAD_MS[isChanging ? 'changing' : 'settled']);
  }

  private readingOf({ spec, status }: Account, maxAgeMs: number): Reading | undefined {
    const reading = this.readings.get(spec.did);
    const holds =
      reading && reading.wasEndorsed === status.associated && this.clock.now() - reading.at < maxAgeMs;
    return holds ? reading : undefined;
  }

  private async read({ spec: { did }, status }: Account): Promise<void> {
    this.reading.add(did);
    const report = await this.limit(() => this.reports.association(did)).catch(() => undefined);
    this.readings.set(did, {
      state: report?.state ?? 'unknown',
      at: this.clock.now(),
      wasEndorsed: status.associated,
    });
    this.reading.delete(did);
  }
}
