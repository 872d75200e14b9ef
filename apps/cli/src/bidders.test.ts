import type { BidderReport } from '@ebbtide/sdk';
import { expect, it } from '@jest/globals';
import { describeTrust, describeUntrust } from './bidders';

const vouch = (state: BidderReport['state'], reason: string) => ({
  bidder: 'did:web:b.test',
  changed: true,
  affectsSignIn: false,
  report: { did: 'did:web:b.test', state, reason, foundBy: [], record: { stayed: 0, failed: 0 } },
});

it('says why a bidder that was vouched for is not asked', () => {
  expect(describeTrust('b.test', vouch('denied', "The operator's deny list has it."))).toEqual([
    'You now vouch for b.test.',
    "Its state is denied: The operator's deny list has it.",
  ]);
});

it.each(['trusted', 'excluded', 'unreachable'] as const)(
  'warns if a bidder is still %s without the vouch',
  (state) => {
    expect(describeUntrust('b.test', vouch(state, 'The operator lists it.'))).toContain(
      'It is still trusted: The operator lists it.',
    );
  },
);

it('names what was discarded, and the effect on signing in', () => {
  const report = { ...vouch('untrusted', ''), discarded: 'a denouncement', affectsSignIn: true };
  for (const describe of [describeTrust, describeUntrust])
    expect(describe('b.test', report).join(' ')).toMatch(/a denouncement.*sign in to this installation/);
});
