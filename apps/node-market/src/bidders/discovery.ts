import type { Clock } from '@ebbtide/clock';
import { offerersOn, principalsOf, relaysOf, vouchesOf, XrpcError, type MarketReader } from '@ebbtide/market';
import { DID_PATTERN, messageOf } from '@ebbtide/sdk';
import pLimit from 'p-limit';
import { evaluateTrust, type Operator, type TrustEvidence } from './trust';

const FRESH_MS = 300_000;
/** How soon to refresh after a read failed. */
const RETRY_MS = 15_000;
const MAX_KNOWN = 1_000;
const MAX_RELAYS = 16;
const READS_AT_ONCE = 8;
/** Reads that have not started within this time are left to the next refresh. */
const STEP_LIMIT_MS = 30_000;

type Sources = Operator & Record<'vouchers' | 'relays', readonly string[]>;

/**
 * Reads vouches, agent records and relays to discover one account's bidders. If a read fails, its last result is kept.
 */
export class BidderDiscovery {
  private readonly principals = new Map<string, string[]>();
  private readonly vouches = new Map<string, Map<string, boolean>>();
  private readonly relays = new Map<string, string[]>();
  private readonly offerers = new Map<string, string[]>();
  private readonly failures: string[] = [];
  private staleAt = 0;
  private readingVouches: Promise<void> | undefined;
  private readingRelays: Promise<void> | undefined;

  constructor(
    private readonly reader: MarketReader,
    private readonly account: string,
    private readonly sources: Sources,
    private readonly report: (failures: string[]) => void,
    private readonly clock: Clock,
  ) {}

  get evidence(): TrustEvidence {
    const { vouches, principals } = this;
    const listed = validDids([...this.offerers.values()].flat());
    return { trustRoots: this.trustRoots(), vouches, principals, listed };
  }

  get vouchesRead(): boolean {
    return this.principals.has(this.account) && this.trustRoots().every((did) => this.vouches.has(did));
  }

  get complete(): boolean {
    return this.vouchesRead && !this.readingVouches && !this.readingRelays;
  }

  isStale(): boolean {
    return this.clock.now() >= this.staleAt;
  }

  /**
   * Reads vouches and then relays, joining either stage if it is already running. The stages are separate so that a
   * slow relay or bidder can't delay the vouches.
   */
  refresh(): { vouches: Promise<void>; all: Promise<void> } {
    this.readingVouches ??= this.readVouches().finally(() => {
      this.readingVouches = undefined;
      this.staleAt = this.clock.now() + FRESH_MS;
      this.noteFailures();
      this.readingRelays ??= this.readRelays().finally(() => {
        this.readingRelays = undefined;
        this.noteFailures();
      });
    });
    return { vouches: this.readingVouches, all: this.readingVouches.then(() => this.readingRelays) };
  }

  /** Applies a vouch that the account has just written or removed, without waiting for the next refresh. */
  async noteVouch(bidder: string, vouched: boolean): Promise<void> {
    const apply = (): void => {
      if (vouched) this.vouches.get(this.account)?.set(bidder, true);
      else this.vouches.get(this.account)?.delete(bidder);
    };
    apply();
    // A read that is under way may have started before the write, and would bring back the earlier state.
    await this.readingVouches;
    apply();
    if (vouched) await this.readAll(principalsOf, [bidder], this.principals);
  }

  private noteFailures(): void {
    if (this.failures.length === 0) return;
    this.staleAt = Math.min(this.staleAt, this.clock.now() + (this.vouchesRead ? RETRY_MS : 0));
    this.report(this.failures.splice(0));
  }

  private trustRoots(): string[] {
    // The operator is left out, because its vouches may be meant to admit tenants and not to recommend bidders.
    const above = (this.principals.get(this.account) ?? []).filter((did) => did !== this.sources.operator);
    return [...new Set([this.account, ...this.sources.vouchers, ...above])];
  }

  private async readVouches(): Promise<void> {
    await this.readAll(principalsOf, [this.account, ...this.sources.bidders], this.principals);
    await this.readAll(vouchesOrNoneOf, keepOnly(this.vouches, this.trustRoots()), this.vouches);
  }

  /** The bidders that the operator lists, or that a trust root vouches for. */
  private named(): string[] {
    const vouched = [...this.vouches.values()].flatMap((said) =>
      [...said].flatMap(([did, verdict]) => (verdict ? did : [])),
    );
    return validDids([...this.sources.bidders, ...vouched]);
  }

  private async readRelays(): Promise<void> {
    const unlisted = this.named().filter((did) => !this.sources.bidders.includes(did));
    await this.readAll(principalsOf, unlisted, this.principals);
    const trusted = evaluateTrust(this.sources, this.evidence).filter(({ state }) => state === 'trusted');
    const recommenders = new Set([...this.trustRoots(), ...trusted.map(({ did }) => did)]);
    await this.readAll(relaysOf, keepOnly(this.relays, [...recommenders]), this.relays);
    const relays = new Set([...this.sources.relays, ...[...this.relays.values()].flat()]);
    await this.readAll(offerersOn, keepOnly(this.offerers, [...relays].slice(0, MAX_RELAYS)), this.offerers);
    // A vouch may have been added while the relays were read.
    const named = this.named();
    const relayOnly = this.evidence.listed.filter((did) => !named.includes(did));
    keepOnly(this.principals, [this.account, ...named, ...relayOnly]);
    await this.readAll(principalsOf, relayOnly, this.principals);
  }

  private async readAll<T>(
    read: (reader: MarketReader, subject: string) => Promise<T>,
    subjects: string[],
    answers: Map<string, T>,
  ): Promise<void> {
    const deadline = this.clock.now() + STEP_LIMIT_MS;
    // Subjects that were never read go first, so that a list that is too long for one refresh is completed over
    // several.
    const queue = subjects.toSorted((a, b) => Number(answers.has(a)) - Number(answers.has(b)));
    await pLimit(READS_AT_ONCE).map(queue, async (subject) => {
      if (this.clock.now() > deadline) return;
      await read(this.reader, subject).then(
        (answer) => answers.set(subject, answer),
        (error: unknown) => this.failures.push(messageOf(error)),
      );
    });
  }
}

/** An account that its PDS does not know is treated as vouching for nobody, so that it can't block all renting. */
function vouchesOrNoneOf(reader: MarketReader, did: string): Promise<Map<string, boolean>> {
  return vouchesOf(reader, did).catch((error: unknown) => {
    if (error instanceof XrpcError && error.final && error.name !== 'Invalid') return new Map();
    throw error;
  });
}

function validDids(dids: string[]): string[] {
  return [...new Set(dids)].filter((did) => DID_PATTERN.test(did)).slice(0, MAX_KNOWN);
}

/** Deletes the cached results for all other subjects, and returns the given ones. */
function keepOnly(answers: Map<string, unknown>, subjects: string[]): string[] {
  const kept = new Set(subjects);
  for (const subject of answers.keys()) if (!kept.has(subject)) answers.delete(subject);
  return subjects;
}
