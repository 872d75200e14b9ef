import { servedField } from '@ebbtide/market';
import type { BidderReport } from '@ebbtide/sdk';
import { expect, it } from '@jest/globals';
import { withWillingness } from './willingness';

const report = { did: 'did:bidder', reason: 'Listed.' } as BidderReport;
const offeringFor = (accounts: string[], agentsOf?: string[], bidder = report.did) => ({
  appliesTo: [],
  serves: servedField(bidder, accounts, agentsOf),
});
const many = Array.from({ length: 501 }, (_, index) => `did:${index}`);

it.each<[string, ReturnType<typeof offeringFor>, string[] | undefined, BidderReport['serves']]>([
  ['lists the account', offeringFor(['did:me']), [], 'yes'],
  ['lists it, whose principals are unread', offeringFor(['did:me']), undefined, 'yes'],
  ["serves the operator's agents", offeringFor([], ['did:op']), [], 'if-associated'],
  ['serves those, and it is one', offeringFor([], ['did:op']), ['did:op'], 'yes'],
  ['serves those, and it may be one', offeringFor([], ['did:op']), undefined, undefined],
  ["serves another principal's agents", offeringFor([], ['did:firm']), ['did:firm'], 'yes'],
  ['serves only the operator', offeringFor(['did:op']), ['did:op'], 'no'],
  ["has another bidder's digests", offeringFor(['did:me'], [], 'did:other'), [], 'no'],
  ['has too long a list to publish', offeringFor(many), [], undefined],
])('a bidder that %s', (_, offering, principals, serves) => {
  const requester = { account: 'did:me', principals, operator: 'did:op' };
  expect(withWillingness(report, offering, requester).serves).toBe(serves);
});

it('publishes no DID', () => {
  expect(JSON.stringify(offeringFor(['did:me'], ['did:op']))).not.toContain('did:');
});
