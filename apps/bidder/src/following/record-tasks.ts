import type { Clock } from '@ebbtide/clock';
import { backoffMs } from '@ebbtide/concurrency';
import {
  Accepts,
  authorOf,
  Events,
  Invalid,
  NSID,
  plainRef,
  XrpcError,
  type Ref,
  type Stored,
} from '@ebbtide/market';
import { LRUCache } from 'lru-cache';
import type { Logger } from 'pino';
import * as z from 'zod';
import { RFP_OPEN_MS, type Bidding } from '../bidding';
import type { Contracts } from '../contracts';
import type { RequesterAllowlist } from '../requester-allowlist';
import type { ContractStore } from '../store';
import type { OpenBids } from './open-bids';
import type { Task } from './task-queue';

/** No requester waits longer for a receipt, so nobody would use or release a guest that was started later. */
const ACCEPT_OPEN_MS = 300_000;
const FULL_RETRY_MS = { first: 4_000, longest: 120_000 };
const dated = z.object({ createdAt: z.string().max(64) });

interface Parts {
  did: string;
  bidding: Bidding;
  contracts: Contracts;
  allowlist: Pick<RequesterAllowlist, 'allows'>;
  openBids: OpenBids;
  store: ContractStore;
  log: Logger;
  clock: Clock;
}

/** A task without its common parts. */
interface Work {
  isWanted(): boolean;
  /** `later` is for a wait that costs no call to check. `full` is retried less often. */
  run(): Promise<'done' | 'later' | 'full'>;
}

/**
 * Decides what the bidder does about a requester's record, in place of the call that would have named it. The value
 * that it is given only selects the work. The work reads the record again and verifies it, as it does after a call.
 */
export class RecordTasks {
  private readonly answered = new LRUCache<string, true>({ max: 50_000 });

  constructor(private readonly parts: Parts) {}

  taskFor(record: Stored<unknown>): Task | undefined {
    const id = `${record.uri}#${record.cid}`;
    const work = this.answered.has(id) ? undefined : this.workFor(record);
    if (!work?.isWanted()) return undefined;
    let full = { times: 0, held: [] as string[], until: 0 };
    const attempt = async (): Promise<'done' | 'later'> => {
      const { store, clock } = this.parts;
      if (!work.isWanted()) return 'done';
      // Room comes when a contract ends. It can also come unnoticed, for example when a cloud recovers.
      if (clock.now() < full.until && full.held.every((contract) => store.get(contract))) return 'later';
      const held = store.all().map((contract) => contract.id);
      const outcome = await work.run().catch((error: unknown) => this.outcomeOf(id, error));
      const times = full.times + 1;
      if (outcome === 'full')
        full = {
          times,
          held,
          until: clock.now() + backoffMs(times, FULL_RETRY_MS.first, FULL_RETRY_MS.longest),
        };
      if (outcome === 'done') this.answered.set(id, true);
      return outcome === 'done' ? 'done' : 'later';
    };
    return { id, run: attempt };
  }

  private workFor(record: Stored<unknown>): Work | undefined {
    const ref = plainRef(record);
    const collection = record.uri.split('/')[3];
    if (collection === NSID.rfp) return this.bid(ref, this.createdAtOf(record));
    if (collection === NSID.accept) return this.accept(record);
    const event = collection === NSID.event ? Events.schema.safeParse(record.value).data : undefined;
    const isRelease = event?.payload.uri.includes(`/${NSID.vmDelete}/`);
    if (!isRelease || !event?.receipt.uri.startsWith(`at://${this.parts.did}/`)) return undefined;
    return {
      isWanted: () => true,
      run: () => this.parts.contracts.handleEvent(ref, 'go').then(() => 'done'),
    };
  }

  private bid(rfp: Ref, createdAt: number): Work {
    const { bidding, openBids, log, clock } = this.parts;
    let isAllowed = false;
    const run: Work['run'] = async () => {
      if (!isAllowed) await this.requireServed(rfp);
      isAllowed = true;
      if (!openBids.hold(rfp, createdAt)) return 'later';
      const { declined } = await bidding.answer(rfp, 'go').catch((error: unknown) => {
        openBids.free(rfp);
        throw error;
      });
      log.info({ rfp: rfp.uri, ...declined }, declined ? 'Declined an RFP' : 'Bid on an RFP');
      if (declined) openBids.free(rfp);
      return declined?.kind === 'capacity' ? 'full' : 'done';
    };
    return { isWanted: () => clock.now() < createdAt + RFP_OPEN_MS, run };
  }

  private accept(record: Stored<unknown>): Work | undefined {
    const { did, contracts, openBids, clock } = this.parts;
    const ref = plainRef(record);
    const value = Accepts.schema.safeParse(record.value).data;
    if (!value?.rfp.uri.startsWith(`at://${record.uri.split('/')[2] ?? ''}/`)) return undefined;
    const rfp = plainRef(value.rfp);
    if (!value.bid.uri.startsWith(`at://${did}/`)) return void openBids.markDecided(rfp);
    const run: Work['run'] = async () => {
      await this.requireServed(ref);
      await contracts.accept(ref, 'go').finally(() => openBids.markDecided(rfp));
      return 'done';
    };
    const createdAt = this.createdAtOf(record);
    return { isWanted: () => clock.now() < createdAt + ACCEPT_OPEN_MS, run };
  }

  /**
   * At the latest now. It is NaN without a valid `createdAt`, so such a record is never open: a listing can't tell it
   * from one of last year.
   */
  private createdAtOf({ value }: Stored<unknown>): number {
    return Math.min(Date.parse(dated.safeParse(value).data?.createdAt ?? ''), this.parts.clock.now());
  }

  private async requireServed(record: Ref): Promise<void> {
    if (!(await this.parts.allowlist.allows(authorOf(record))))
      throw new XrpcError(403, 'Forbidden', 'The bidder does not serve its author.');
  }

  /** Rethrows an error that a retry may mend. That includes a PDS's refusal, which says nothing about the record. */
  private outcomeOf(record: string, error: unknown): 'done' | 'full' {
    if (!(error instanceof XrpcError)) throw error;
    if (error.error === 'CapacityExceeded') return 'full';
    if (!(error instanceof Invalid) && !['Forbidden', 'RFPClosed'].includes(error.error)) throw error;
    this.parts.log.warn({ record, error: error.message }, 'A record was refused');
    return 'done';
  }
}
