import { authorOf, type Ref } from '@ebbtide/market';
import type { NodeClaim } from '@ebbtide/sdk';
import { fail, world } from '../world';

/** A bidder that nobody trusts, and that bids on every RFP. */
export const UNTRUSTED = 'rogue';

/** Notes which bidders were known to have the wrong architecture when an RFP was written. */
export function noteRequest({ uri }: Ref): void {
  const claims = world.hosting.store.list<NodeClaim>('nodeclaims');
  world.barred.set(
    uri,
    claims.flatMap(({ status }) => (status.unsupportedArchitecture && status.bidder) || []),
  );
}

export function checkAccept({ rfp, bid }: { rfp: Ref; bid: Ref }): void {
  const bidder = authorOf(bid);
  if (bidder.includes(UNTRUSTED) || world.barred.get(rfp.uri)?.includes(bidder))
    fail('allowed bidders', `The bid of ${bidder} was accepted, although it is untrusted or excluded.`);
}
