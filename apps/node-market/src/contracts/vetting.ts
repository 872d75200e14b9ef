import {
  authorOf,
  Bids,
  Configs,
  endpointOf,
  FreeTerms,
  Invalid,
  NSID,
  Offerings,
  parseAtUri,
  parseSize,
  plainRef,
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
import type { ComputeContractSpec, Winner } from '@ebbtide/sdk';

// What a stranger's records must hold before we act on them. Each check throws `Invalid` with its reason.

/** Where to call a bidder whose offering covers this size. */
export async function vetOffering(
  reader: MarketReader,
  bidder: string,
  { cpus, mem }: ComputeContractSpec['size'],
): Promise<Endpoint> {
  const offering = (await reader.find(bidder, Offerings, 'self'))?.value;
  if (!offering?.appliesTo.includes(NSID.vm)) throw new Invalid('it offers no VMs');
  const tooLarge =
    cpus > (offering.maxCpus ?? Infinity) ||
    Number(parseSize(mem)) > (parseSize(offering.maxMem ?? '') ?? Infinity);
  if (tooLarge) throw new Invalid(`it offers no VM with ${cpus} CPUs and ${mem}`);
  const endpoint = endpointOf(offering);
  if (!endpoint) throw new Invalid('it has no HTTP endpoint');
  return endpoint;
}

export async function vetBid(
  reader: MarketReader,
  bidRef: Ref,
  expected: { bidder: string; rfp: Ref; endpoint: Endpoint; contract: ComputeContractSpec },
): Promise<Winner> {
  const { bidder, rfp, endpoint, contract } = expected;
  if (authorOf(bidRef) !== bidder) throw new Invalid("it named another account's bid");
  const { value: bid } = await reader.followSigned(bidRef, Bids);
  const configRef = bid.config ?? bid.bidConfig;
  if (!sameRef(bid.rfp, rfp)) throw new Invalid('its bid is for another RFP');
  if (parseAtUri(bid.payload.uri).nsid !== NSID.freeTerms)
    throw new Invalid('its bid has a price, and only free bids are taken');
  if (!configRef) throw new Invalid('its bid offers no workload identity');
  if ([configRef, bid.payload].some((ref) => authorOf(ref) !== bidder))
    throw new Invalid("its bid names another account's records");
  const [{ value: config }] = await Promise.all([
    reader.follow(configRef, Configs),
    reader.follow(bid.payload, FreeTerms),
  ]);
  const subject = workloadSubject(config.subject, {
    bidder,
    requester: contract.account,
    role: contract.role,
  });
  return { bidder, bid: plainRef(bidRef), endpoint, issuer: config.issuer_uri, subject };
}

export async function vetReceipt(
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
