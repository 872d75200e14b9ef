import type { Clock } from '@ebbtide/clock';
import { sameRef, type Ref } from '@ebbtide/market';
import { LRUCache } from 'lru-cache';
import type { ContractStore } from '../store';

/** From the RFP's creation. A requester collects bids for 30 seconds, so an older RFP must not keep out a new one. */
const HELD_MS = 40_000;

/**
 * Counts the bids that may still be accepted against the number of guests. A bidder that takes no calls can't refuse
 * an accept, so a requester would wait in vain for the receipt of a bid that there was no room for.
 */
export class OpenBids {
  /** By the RFP's URI. */
  private readonly held = new Map<string, { rfp: Ref; until: number }>();
  /** The CIDs of the RFPs for which a bid has been accepted, by URI. */
  private readonly decided = new LRUCache<string, string>({ max: 10_000 });

  constructor(
    private readonly maxGuests: number,
    private readonly store: ContractStore,
    private readonly clock: Clock,
  ) {}

  /** Holds a guest's place for a bid on the RFP. Returns false if none is free. */
  hold(rfp: Ref, createdAt: number): boolean {
    const contracts = this.store.all();
    this.held.delete(rfp.uri);
    for (const [uri, each] of this.held) {
      const isRunning = contracts.some(({ accept }) => sameRef(accept.value.rfp, each.rfp));
      if (isRunning || each.until <= this.clock.now()) this.held.delete(uri);
    }
    if (contracts.length + this.held.size >= this.maxGuests) return false;
    if (this.decided.get(rfp.uri) !== rfp.cid) this.held.set(rfp.uri, { rfp, until: createdAt + HELD_MS });
    return true;
  }

  free({ uri }: Ref): void {
    this.held.delete(uri);
  }

  /** A bid on the RFP has been accepted, so it needs no place beyond its contract's. */
  markDecided(rfp: Ref): void {
    this.decided.set(rfp.uri, rfp.cid);
    this.free(rfp);
  }
}
