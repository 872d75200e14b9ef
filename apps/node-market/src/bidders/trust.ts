import type { BidderReport } from '@ebbtide/sdk';

/** The records from which one account's trust in bidders is decided. */
export interface TrustEvidence {
  /**
   * The accounts whose vouches count: the requester, the operator's `vouchers`, and the accounts that the requester is
   * an agent of.
   */
  trustRoots: string[];
  /** For each trust root, its verdicts by DID: true for a vouch, and false for a denouncement. */
  vouches: ReadonlyMap<string, ReadonlyMap<string, boolean>>;
  /** The bidders that were found on an atproto relay. */
  listed: readonly string[];
  /** For each bidder, the accounts that it is an agent of. A bidder is absent if those could not be read. */
  principals: ReadonlyMap<string, readonly string[]>;
}

export interface BidderTrust extends Pick<BidderReport, 'did' | 'foundBy' | 'reason'> {
  state: 'trusted' | 'untrusted' | 'denied';
}

export interface Operator {
  bidders: readonly string[];
  deniedBidders: readonly string[];
  /** The operator's DID. */
  operator?: string;
}

/** Every bidder that is known, and whether it is trusted. */
export function evaluateTrust(operator: Operator, evidence: TrustEvidence): BidderTrust[] {
  const sources = {
    configured: new Set(operator.bidders),
    vouch: new Set([...evidence.vouches.values()].flatMap((said) => [...said.keys()])),
    relay: new Set(evidence.listed),
  };
  return [...new Set([...sources.configured, ...sources.vouch, ...sources.relay])].map((did) => ({
    did,
    foundBy: (['configured', 'vouch', 'relay'] as const).filter((source) => sources[source].has(did)),
    ...trustOf(did, operator, evidence),
  }));
}

/** One denouncement, or an entry on the deny list, outweighs any number of vouches. */
function trustOf(
  did: string,
  operator: Operator,
  { trustRoots, vouches, principals }: TrustEvidence,
): Pick<BidderTrust, 'state' | 'reason'> {
  const chain = [did, ...(principals.get(did) ?? [])];
  const named = (who: string): string => (who === did ? 'it' : `${who}, whose agent it is`);
  // Any tenant can become the operator's agent, so that alone must not make it a trusted bidder for other tenants.
  const backers = operator.operator && chain.includes(operator.operator) ? [did] : chain;
  const said = (verdict: boolean, verb: string): string | undefined => {
    for (const [by, verdicts] of vouches) {
      const who = (verdict ? backers : chain).find((each) => verdicts.get(each) === verdict);
      if (who) return `${by} ${verb} ${named(who)}.`;
    }
    return undefined;
  };
  const denied = chain.find((each) => operator.deniedBidders.includes(each));
  if (denied) return { state: 'denied', reason: `The operator's deny list has ${named(denied)}.` };
  const denounced = said(false, 'denounces');
  if (denounced) return { state: 'denied', reason: denounced };
  const listed = operator.bidders.includes(did);
  const anyBarred =
    operator.deniedBidders.length > 0 ||
    [...vouches.values()].some((verdicts) => [...verdicts.values()].includes(false));
  // A bidder whose identity could not be read may be the agent of a denied account.
  if (!principals.has(did) && (anyBarred || !listed))
    return { state: 'untrusted', reason: 'Its identity could not be read.' };
  if (listed) return { state: 'trusted', reason: 'The operator lists it.' };
  const shared = backers.slice(1).find((each) => trustRoots.includes(each));
  const reason = said(true, 'vouches for') ?? (shared && `It is an agent of ${shared}.`);
  return reason
    ? { state: 'trusted', reason }
    : { state: 'untrusted', reason: 'No trusted account vouches for it.' };
}
