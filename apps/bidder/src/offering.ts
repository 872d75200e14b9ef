import {
  Heartbeats,
  NSID,
  Offerings,
  type MarketReader,
  type Participant,
  type ValueOf,
} from '@ebbtide/market';
import type { Logger } from 'pino';
import type { Config } from './config';

/** Well inside the five minutes after which Go requesters drop a bidder. */
const HEARTBEAT_MS = 120_000;
/** The Deno dialect has no heartbeat, and rewrites `refreshedAt` this often. */
const REFRESH_MS = 300_000;

/** The bidder's offering, in both dialects. */
export class Offering {
  constructor(
    private readonly config: Pick<Config, 'url' | 'largestGuest'>,
    private readonly reader: MarketReader,
    private readonly self: Participant,
    private readonly log: Logger,
  ) {}

  /** From now on, it is also kept fresh. */
  async publish(): Promise<void> {
    const offering = await this.write(this.fields());
    const beat = (): Promise<string> =>
      this.self.overwrite(Heartbeats, 'self', { offering, createdAt: new Date().toISOString() });
    await beat();
    this.repeat(beat, HEARTBEAT_MS, 'A heartbeat failed');
    this.repeat(() => this.refresh(), REFRESH_MS, 'Refreshing the offering failed');
  }

  async withdraw(): Promise<void> {
    await this.self.overwrite(Offerings, 'self', { appliesTo: [], withdrawnAt: new Date().toISOString() });
    await this.self.delete(Heartbeats, 'self');
  }

  /** What the account's owner has changed by hand stays. */
  private async refresh(): Promise<void> {
    const standing = await this.reader.find(this.self.did, Offerings, 'self');
    await this.write(standing?.value ?? this.fields());
  }

  private write(fields: ValueOf<typeof Offerings>): Promise<string> {
    return this.self.overwrite(Offerings, 'self', { ...fields, refreshedAt: new Date().toISOString() });
  }

  private fields(): ValueOf<typeof Offerings> {
    const { url, largestGuest } = this.config;
    return {
      appliesTo: [NSID.vm],
      endpoints: [{ kind: 'https', address: url }],
      endpointUrl: url,
      maxCpus: largestGuest.cpus,
      maxMem: largestGuest.mem,
    };
  }

  private repeat(work: () => Promise<unknown>, intervalMs: number, failure: string): void {
    setInterval(
      () => void work().catch((error: Error) => this.log.warn({ error: error.message }, failure)),
      intervalMs,
    );
  }
}
