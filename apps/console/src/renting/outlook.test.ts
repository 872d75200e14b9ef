import type { AssociationReport, BidderReport } from '@ebbtide/sdk/browser';
import { expect, it } from '@jest/globals';
import { outlookOf, type Outlook } from './outlook';

const bidder = (serves?: BidderReport['serves'], state = 'trusted') => ({ state, serves }) as BidderReport;

it.each<[string, BidderReport[], AssociationReport['state'], Outlook['state'], Outlook['missing']]>([
  ['an own bidder', [bidder('yes'), bidder('if-associated')], 'needs-alias', 'served', undefined],
  ["the operator's bidder", [bidder('if-associated')], 'needs-alias', 'unserved', 'needs-alias'],
  ['no endorsement', [bidder('if-associated')], 'needs-endorsement', 'unserved', 'needs-endorsement'],
  ['a silent bidder, for a stranger', [bidder()], 'needs-alias', 'unserved', 'needs-alias'],
  ['a silent bidder', [bidder(), bidder('no')], 'associated', 'unknown', undefined],
  ['a bidder that no association would win', [bidder('no')], 'needs-alias', 'unserved', undefined],
  ['an excluded bidder', [bidder(undefined, 'excluded')], 'associated', 'unknown', undefined],
  ['an unreachable bidder', [bidder(undefined, 'unreachable')], 'not-needed', 'unserved', undefined],
  ['no bidder', [], 'needs-alias', 'unserved', 'needs-alias'],
])('judges %s', (_, bidders, association, state, missing) => {
  const outlook = outlookOf(bidders, { state: association });
  expect([outlook.state, outlook.missing]).toEqual([state, missing]);
});
