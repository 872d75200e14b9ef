import type { BidderReport } from '@ebbtide/sdk';

/** What was read about whom one account may deal with. */
export interface TrustEvidence {
  /** The requester and the operator's vouchers, and the accounts above the requester. */
  trustRoots: string[];
  /** By judge: true for a vouch, and false for a denouncement. */
  vouches: ReadonlyMap<string, ReadonlyMap<string, boolean>>;
  /** Found on a relay. */
  listed: readonly string[];
  /** By bidder: the accounts above it. A bidder whose accounts could not be read is absent. */
  principals: ReadonlyMap<string, readonly string[]>;
}

export interface BidderTrust extends Pick<BidderReport, 'did' | 'foundBy' | 'reason'> {
  state: 'trusted' | 'untrusted' | 'denied';
}

interface Operator {
  bidders: readonly string[];
  deniedBidders: readonly string[];
  /** Its DID. */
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

/** A word against a bidder outweighs every word for it. */
function trustOf(
  did: string,
  operator: Operator,
  { trustRoots, vouches, principals }: TrustEvidence,
): Pick<BidderTrust, 'state' | 'reason'> {
  const chain = [did, ...(principals.get(did) ?? [])];
  const named = (who: string): string => (who === did ? 'it' : `${who}, whose agent it is`);
  // Any tenant can become the operator's agent, and must not become the others' bidder by that.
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
  // It may be the agent of one who is barred.
  if (!principals.has(did) && (anyBarred || !listed))
    return { state: 'untrusted', reason: 'Its identity could not be read.' };
  if (listed) return { state: 'trusted', reason: 'The operator lists it.' };
  const shared = backers.slice(1).find((each) => trustRoots.includes(each));
  const reason = said(true, 'vouches for') ?? (shared && `It is an agent of ${shared}.`);
  return reason
    ? { state: 'trusted', reason }
    : { state: 'untrusted', reason: 'Nobody whose word counts vouches for it.' };
}
