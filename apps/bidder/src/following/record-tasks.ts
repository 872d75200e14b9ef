import type { Clock } from '@ebbtide/clock';
import {
  Accepts,
  authorOf,
  Events,
  Invalid,
  NSID,
  plainRef,
  receiptKey,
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
  /** `full` means that it can succeed only after a contract has ended. */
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
    let heldWhenFull: string[] | undefined;
    const attempt = async (): Promise<'done' | 'later'> => {
      const { store } = this.parts;
      if (!work.isWanted()) return 'done';
      if (heldWhenFull?.every((contract) => store.get(contract))) return 'later';
      const held = store.all().map((contract) => contract.id);
      const outcome = await work.run().catch((error: unknown) => this.outcomeOf(id, error));
      heldWhenFull = outcome === 'full' && held.length > 0 ? held : undefined;
      // With no contract to wait for, only something outside the bidder can make room, such as a cloud's quota.
      if (outcome === 'full' && !heldWhenFull) throw new Error('There is no room for the guest.');
      if (outcome === 'done') this.answered.set(id, true);
      return outcome === 'done' ? 'done' : 'later';
    };
    return { id, run: attempt };
  }

  private workFor(record: Stored<unknown>): Work | undefined {
    const ref = plainRef(record);
    const collection = record.uri.split('/')[3];
    if (collection === NSID.rfp) return this.bid(ref, this.openFor(record, RFP_OPEN_MS));
    if (collection === NSID.accept) return this.accept(record);
    const event = collection === NSID.event ? Events.schema.safeParse(record.value).data : undefined;
    return event?.payload.uri.includes(`/${NSID.vmDelete}/`)
      ? this.release(ref, event.receipt.uri)
      : undefined;
  }

  private bid(rfp: Ref, isWanted: () => boolean): Work {
    const { bidding, openBids, log } = this.parts;
    let isAllowed = false;
    const run: Work['run'] = async () => {
      if (!isAllowed) await this.requireServed(rfp);
      isAllowed = true;
      if (!openBids.hold(rfp)) return 'later';
      const { declined } = await bidding.answer(rfp, 'go').catch((error: unknown) => {
        openBids.free(rfp);
        throw error;
      });
      log.info({ rfp: rfp.uri, ...declined }, declined ? 'Declined an RFP' : 'Bid on an RFP');
      if (declined) openBids.free(rfp);
      return declined?.kind === 'capacity' ? 'full' : 'done';
    };
    return { isWanted, run };
  }

  private accept(record: Stored<unknown>): Work | undefined {
    const { did, contracts, openBids } = this.parts;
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
    return { isWanted: this.openFor(record, ACCEPT_OPEN_MS), run };
  }

  private release(event: Ref, receiptUri: string): Work {
    const { did, contracts, store } = this.parts;
    // The key is computed, because a crash may have kept a receipt that was written from being saved.
    const contract = store
      .all()
      .find(({ accept }) => receiptUri === `at://${did}/${NSID.receipt}/${receiptKey(accept)}`);
    return {
      isWanted: () => contract !== undefined && store.get(contract.id) !== undefined,
      run: () => contracts.handleEvent(event, 'go').then(() => 'done'),
    };
  }

  /** A record without a valid `createdAt` is never open, because a listing can't tell it from one of last year. */
  private openFor({ value }: Stored<unknown>, durationMs: number): () => boolean {
    const { clock } = this.parts;
    const closesAt =
      Math.min(Date.parse(dated.safeParse(value).data?.createdAt ?? ''), clock.now()) + durationMs;
    return () => clock.now() < closesAt;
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
