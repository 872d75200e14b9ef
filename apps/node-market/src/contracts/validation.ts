import {
  authorOf,
  Bids,
  Configs,
  FreeTerms,
  Invalid,
  NSID,
  parseAtUri,
  plainRef,
  PricedTerms,
  receiptBinding,
  sameRef,
  signersOf,
  workloadSubject,
  type Endpoint,
  type MarketReader,
  type Receipts,
  type RecordValue,
  type Ref,
  type Stored,
  type ValueOf,
} from '@ebbtide/market';
import type { ComputeContractSpec, PassedOver, Winner } from '@ebbtide/sdk';

// Validates a bidder's records, which are untrusted, before they are acted on. Each check throws `Invalid` with the
// reason.

export async function validateBid(
  reader: MarketReader,
  bidRef: Ref,
  expected: { bidder: string; rfp: Ref; endpoint: Endpoint | undefined; contract: ComputeContractSpec },
): Promise<Winner | PassedOver> {
  const { bidder, rfp, endpoint, contract } = expected;
  if (authorOf(bidRef) !== bidder) throw new Invalid("it named another account's bid");
  const { value: bid } = await reader.followSigned(bidRef, Bids, endpoint?.dialect);
  const configRef = bid.config ?? bid.bidConfig;
  if (!sameRef(bid.rfp, rfp)) throw new Invalid('its bid is for another RFP');
  if ([configRef, bid.payload].some((ref) => ref && authorOf(ref) !== bidder))
    throw new Invalid("its bid names another account's records");
  if (parseAtUri(bid.payload.uri).nsid === NSID.pricedTerms) {
    const { cost, currency, frequency } = (await reader.follow(bid.payload, PricedTerms)).value;
    const price = `${cost} ${currency.slice(0, 32)} ${frequency.slice(0, 32)}`;
    return {
      bidder,
      kind: 'priced',
      bid: bidRef.uri,
      reason: `its bid has a price (${price}), and Ebbtide accepts only free bids`,
    };
  }
  if (!configRef) throw new Invalid('its bid offers no workload identity');
  const [{ value: config }] = await Promise.all([
    reader.follow(configRef, Configs),
    reader.follow(bid.payload, FreeTerms),
  ]);
  const subject = workloadSubject(config.subject, {
    bidder,
    requester: contract.account,
    role: contract.role,
    actx: config['actx'],
  });
  return { bidder, bid: plainRef(bidRef), endpoint, issuer: config.issuer_uri, subject };
}

export async function validateReceipt(
  { value: receipt }: Stored<ValueOf<typeof Receipts>>,
  expected: { winner: Winner; rfp: Ref; accept: Stored<RecordValue> },
): Promise<void> {
  const { winner, rfp, accept } = expected;
  if (!sameRef(receipt.rfp, rfp) || !sameRef(receipt.bid, winner.bid) || !sameRef(receipt.accept, accept)) {
    throw new Invalid('The receipt names other records than those of this contract.');
  }
  if ((await signersOf(receipt, winner.bidder)).length === 0)
    throw new Invalid('The receipt has no valid signature.');
  if (receipt.cid !== receiptBinding(receipt, accept.value, authorOf(accept)))
    throw new Invalid('The receipt is not bound to the accept.');
}
