import { eventKeys, NSID, receiptKey, type EventKind, type Ref } from '@ebbtide/market';
import type { ComputeContract } from '@ebbtide/sdk';

const EVENT_KINDS: EventKind[] = ['terminated', 'onNetwork', 'hostKeys'];

/** The at-uris of the receipts and events that a contract's bidders may still write. */
export function awaitedRecords({ status }: ComputeContract): string[] {
  const { winner, accept, receipt, doubts = [] } = status;
  const receiptOf = (bidder: string, of: Ref): string => `at://${bidder}/${NSID.receipt}/${receiptKey(of)}`;
  const eventOf = (bidder: string, kind: EventKind, receiptUri: string): string =>
    `at://${bidder}/${NSID.event}/${eventKeys(kind, receiptUri).event}`;
  const unconfirmed = doubts.flatMap(({ bidder, accept: withdrawn }) => {
    const late = receiptOf(bidder, withdrawn);
    return [late, eventOf(bidder, 'terminated', late)];
  });
  // A bidder that takes calls answers or pushes.
  if (!winner || !accept || winner.endpoint) return unconfirmed;
  return [
    ...unconfirmed,
    ...(receipt
      ? EVENT_KINDS.map((kind) => eventOf(winner.bidder, kind, receipt.uri))
      : [receiptOf(winner.bidder, accept)]),
  ];
}
