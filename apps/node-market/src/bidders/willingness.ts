import { isServed, type Offerings, type ValueOf } from '@ebbtide/market';
import type { BidderReport } from '@ebbtide/sdk';

export interface Requester {
  account: string;
  /** The accounts that it is an agent of. Undefined if those could not be read. */
  principals: readonly string[] | undefined;
  operator: string | undefined;
}

const REMARKS = {
  'if-associated': ' It will serve this account after its association with the operator.',
  no: ' It does not serve this account.',
};

/** Adds to a report whether the bidder serves the account, if its offering says whom it serves. */
export function withWillingness(
  report: BidderReport,
  offering: ValueOf<typeof Offerings>,
  { account, principals, operator }: Requester,
): BidderReport {
  const servesAgentOf = (those: readonly string[]): boolean =>
    offering.serves !== undefined && isServed(report.did, offering.serves, account, those);
  if (servesAgentOf(principals ?? [])) return { ...report, serves: 'yes' };
  if (!offering.serves || !principals) return report;
  const serves = operator && operator !== account && servesAgentOf([operator]) ? 'if-associated' : 'no';
  return { ...report, serves, reason: report.reason + REMARKS[serves] };
}
