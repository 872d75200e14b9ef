import {
  authorOf,
  Bids,
  Configs,
  eventKeys,
  Events,
  Invalid,
  receiptBinding,
  receiptKey,
  Receipts,
  Rfps,
  sameRef,
  strongRef,
  VmNetworks,
  Vms,
  VmTerminations,
  type MarketReader,
  type Participant,
  type RecordValue,
  type Ref,
  type Stored,
  type ValueOf,
} from '@ebbtide/market';
import type { Contract } from './store';

const BID_OPEN_MS = 86_400_000;

/**
 * Reads and validates the records that an accept refers to, and returns them in the format of the guest's
 * `accept.json`.
 */
export async function readAccepted(
  reader: MarketReader,
  bidder: string,
  accept: Contract['accept'],
  now: number,
): Promise<RecordValue & { vm: Stored<ValueOf<typeof Vms>> }> {
  if (authorOf(accept.value.bid) !== bidder) throw new Invalid("The accept names another bidder's bid.");
  if (authorOf(accept.value.rfp) !== authorOf(accept))
    throw new Invalid("The accept names another account's RFP.");
  const [bid, rfp] = await Promise.all([
    reader.follow(accept.value.bid, Bids),
    reader.follow(accept.value.rfp, Rfps),
  ]);
  if (!sameRef(bid.value.rfp, rfp) || !bid.value.config)
    throw new Invalid('The accepted bid is for another RFP.');
  if (now - Date.parse(String(bid.value['createdAt'])) > BID_OPEN_MS)
    throw new Invalid('The accepted bid is over 24 hours old.');
  const [vm, config] = await Promise.all([
    reader.follow(rfp.value.payload, Vms),
    reader.follow(bid.value.config, Configs),
  ]);
  return { accept, rfp, bid, bid_config: config, vm };
}

export function writeReceipt(
  self: Participant,
  { accept, vm, expiresAt }: Contract,
  url: string | undefined,
  createdAt: string,
): Promise<Ref> {
  const fields = {
    $type: Receipts.nsid,
    createdAt,
    rfp: strongRef(accept.value.rfp),
    bid: strongRef(accept.value.bid),
    accept: strongRef(accept),
    payload: strongRef(vm),
    ...(url && { submitEvent: url }),
    expiresAt,
  };
  const cid = receiptBinding(fields, accept.value, authorOf(accept));
  return self.create(Receipts, receiptKey(accept), { ...fields, cid }, 'signed');
}

/** Writes the event that gives the guest's address or, once the contract has an end, the event that reports that. */
export async function writeEvent(
  self: Participant,
  receipt: Ref,
  { address, end }: Partial<Pick<Contract, 'address' | 'end'>>,
): Promise<Stored<unknown>> {
  const keys = eventKeys(end ? 'terminated' : 'onNetwork', receipt.uri);
  const payload = await (end
    ? self.create(
        VmTerminations,
        keys.payload,
        { ...end, request: end.request && strongRef(end.request) },
        'signed',
      )
    : self.create(VmNetworks, keys.payload, { kind: 'sandbox', address }, 'signed'));
  const links = { receipt: strongRef(receipt), payload: strongRef(payload) };
  return self.create(Events, keys.event, links, 'signed');
}
