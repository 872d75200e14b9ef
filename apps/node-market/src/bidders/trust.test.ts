import { expect, it } from '@jest/globals';
import { evaluateTrust } from './trust';

function stateOf({ listed = false, denied = [] as string[], said = {}, above = [] as string[] | null }) {
  const evidence = {
    trustRoots: ['me', 'boss'],
    vouches: new Map([['boss', new Map<string, boolean>(Object.entries(said))]]),
    listed: ['x'],
    principals: new Map(above ? [['x', above]] : []),
  };
  return evaluateTrust({ bidders: listed ? ['x'] : [], deniedBidders: denied }, evidence).find(
    ({ did }) => did === 'x',
  )!.state;
}

it.each<[string, string, Parameters<typeof stateOf>[0]]>([
  ['untrusted', 'is only on a relay', {}],
  ['trusted', 'is listed', { listed: true, above: null }],
  [
    'untrusted',
    'is listed, and may be the agent of one who is denied',
    { listed: true, above: null, denied: ['firm'] },
  ],
  ['trusted', 'is vouched for', { said: { x: true } }],
  ['trusted', 'is the agent of one who is vouched for', { said: { firm: true }, above: ['firm'] }],
  ['trusted', 'shares a principal with the requester', { above: ['boss'] }],
  ['untrusted', 'is the agent of a stranger', { above: ['firm'] }],
  ['untrusted', 'is vouched for, and may be the agent of anyone', { said: { x: true }, above: null }],
  ['denied', 'is on the deny list, whoever wants it', { listed: true, said: { x: true }, denied: ['x'] }],
  [
    'denied',
    'is the agent of one on the deny list',
    { said: { x: true }, above: ['firm'], denied: ['firm'] },
  ],
  ['denied', 'is denounced', { listed: true, said: { x: false } }],
])('a bidder is %s if it %s', (state, _, given) => {
  expect(stateOf(given)).toBe(state);
});

it("does not trust a tenant as a bidder for being the operator's agent", () => {
  const evidence = {
    trustRoots: ['operator'],
    vouches: new Map([['firm', new Map([['operator', true]])]]),
    listed: ['tenant'],
    principals: new Map([['tenant', ['operator']]]),
  };
  const stateWith = (operator?: string) =>
    evaluateTrust({ bidders: [], deniedBidders: [], operator }, evidence).find(({ did }) => did === 'tenant')!
      .state;
  expect([stateWith('operator'), stateWith(undefined)]).toEqual(['untrusted', 'trusted']);
});
