import type { Clock } from '@ebbtide/clock';
import { Heartbeats, NSID, Offerings, servedField, type Participant, type ValueOf } from '@ebbtide/market';
import type { Logger } from 'pino';
import type { Config } from './config';

/** Well under the five minutes after which requesters that use the protocol's Go dialect drop a bidder. */
const HEARTBEAT_MS = 120_000;
/** The protocol's Deno dialect has no heartbeat record. It rewrites the offering's `refreshedAt` this often instead. */
const REFRESH_MS = 300_000;

/**
 * Publishes the record that advertises this bidder on the market, in a form that both dialects of the protocol can
 * read.
 */
export class Offering {
  constructor(
    private readonly config: Pick<Config, 'url' | 'stream' | 'largestGuest' | 'serves' | 'servesAgentsOf'>,
    private readonly self: Participant,
    private readonly log: Logger,
    private readonly clock: Clock,
  ) {}

  /** Publishes the offering and a heartbeat, and keeps renewing both. */
  async publish(): Promise<void> {
    const offering = await this.write(this.fields());
    const beat = (): Promise<string> =>
      this.self.overwrite(Heartbeats, 'self', { offering, createdAt: this.clock.timestamp() });
    await beat();
    this.repeat(beat, HEARTBEAT_MS, 'A heartbeat failed');
    this.repeat(() => this.refresh(), REFRESH_MS, 'Refreshing the offering failed');
  }

  async withdraw(): Promise<void> {
    await this.self.overwrite(Offerings, 'self', { appliesTo: [], withdrawnAt: this.clock.timestamp() });
    await this.self.delete(Heartbeats, 'self');
  }

  /** Renews `refreshedAt`, and keeps any edits that the account's owner has made to the record. */
  private async refresh(): Promise<void> {
    const existing = await this.self.reader.find(this.self.did, Offerings, 'self');
    await this.write(existing?.value ?? this.fields());
  }

  private write(fields: ValueOf<typeof Offerings>): Promise<string> {
    return this.self.overwrite(Offerings, 'self', { ...fields, refreshedAt: this.clock.timestamp() });
  }

  private fields(): ValueOf<typeof Offerings> {
    const { url, stream, largestGuest, serves, servesAgentsOf } = this.config;
    const served = servedField(this.self.did, serves, servesAgentsOf);
    return {
      appliesTo: [NSID.vm],
      ...(url
        ? { endpoints: [{ kind: 'https', address: url }], endpointUrl: url }
        : { endpoints: [], follows: [stream?.replace(/^http/i, 'ws') ?? 'pds'] }),
      ...(served && { serves: served }),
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
