import { offerersOn, principalsOf, relaysOf, vouchesOf, type MarketReader } from '@ebbtide/market';
import { DID_PATTERN, messageOf } from '@ebbtide/sdk';
import pLimit from 'p-limit';
import type { Hearsay } from './trust';

const FRESH_MS = 300_000;
/** After a read failed. */
const RETRY_MS = 15_000;
const MAX_KNOWN = 1_000;
const MAX_RELAYS = 16;
const READS_AT_ONCE = 8;

type Sources = Record<'bidders' | 'vouchers' | 'relays', readonly string[]>;

/** Reads what is said about bidders, for one account. While a question can't be answered, its last answer stands. */
export class Inquiry {
  private readonly principals = new Map<string, string[]>();
  private readonly vouches = new Map<string, Map<string, boolean>>();
  private readonly relays = new Map<string, string[]>();
  private readonly offerers = new Map<string, string[]>();
  private readonly limit = pLimit(READS_AT_ONCE);
  private failures: string[] = [];
  private staleAt = 0;
  private underWay: { vouches: Promise<void>; all: Promise<void> } | undefined;

  constructor(
    private readonly reader: MarketReader,
    private readonly account: string,
    private readonly sources: Sources,
    private readonly report: (failures: string[]) => void,
  ) {}

  get hearsay(): Hearsay {
    const { vouches, principals } = this;
    return {
      judges: this.judges(),
      vouches,
      principals,
      listed: plausible([...this.offerers.values()].flat()),
    };
  }

  /** Whether every judge has been heard, and no look is under way. */
  get whole(): boolean {
    return (
      !this.underWay &&
      this.principals.has(this.account) &&
      this.judges().every((did) => this.vouches.has(did))
    );
  }

  isStale(): boolean {
    return Date.now() >= this.staleAt;
  }

  /** Joins the look that is under way, if one is. Each answer counts as soon as it comes. */
  look(): { vouches: Promise<void>; all: Promise<void> } {
    if (this.underWay) return this.underWay;
    this.failures = [];
    const vouches = this.hearJudges();
    const all = vouches
      .then(() => this.followLeads())
      .finally(() => {
        this.underWay = undefined;
        this.staleAt = Date.now() + (this.failures.length > 0 ? RETRY_MS : FRESH_MS);
        if (this.failures.length > 0) this.report(this.failures);
      });
    return (this.underWay = { vouches, all });
  }

  private judges(): string[] {
    return [
      ...new Set([this.account, ...this.sources.vouchers, ...(this.principals.get(this.account) ?? [])]),
    ];
  }

  private async hearJudges(): Promise<void> {
    await this.ask(principalsOf, [this.account], this.principals);
    await this.ask(vouchesOf, keepOnly(this.vouches, this.judges()), this.vouches);
  }

  private async followLeads(): Promise<void> {
    const vouched = [...this.vouches.values()].flatMap((said) =>
      [...said].flatMap(([did, verdict]) => (verdict ? did : [])),
    );
    const named = plausible([...this.sources.bidders, ...vouched]);
    await this.ask(principalsOf, named, this.principals);
    await this.ask(relaysOf, keepOnly(this.relays, [...new Set([...this.judges(), ...named])]), this.relays);
    const relays = [...new Set([...this.sources.relays, ...[...this.relays.values()].flat()])].slice(
      0,
      MAX_RELAYS,
    );
    await this.ask(offerersOn, keepOnly(this.offerers, relays), this.offerers);
    const strangers = this.hearsay.listed.filter((did) => !named.includes(did));
    keepOnly(this.principals, [this.account, ...named, ...strangers]);
    await this.ask(principalsOf, strangers, this.principals);
  }

  private async ask<T>(
    read: (reader: MarketReader, subject: string) => Promise<T>,
    subjects: string[],
    answers: Map<string, T>,
  ): Promise<void> {
    await this.limit.map(subjects, (subject) =>
      read(this.reader, subject).then(
        (answer) => void answers.set(subject, answer),
        (error: unknown) => void this.failures.push(messageOf(error)),
      ),
    );
  }
}

function plausible(dids: string[]): string[] {
  return [...new Set(dids)].filter((did) => DID_PATTERN.test(did)).slice(0, MAX_KNOWN);
}

/** Forgets the answers about all other subjects. */
function keepOnly(answers: Map<string, unknown>, subjects: string[]): string[] {
  const kept = new Set(subjects);
  for (const subject of answers.keys()) if (!kept.has(subject)) answers.delete(subject);
  return subjects;
}
