import { expect, it } from '@jest/globals';
import { unheardBy, withWaits } from './rental-explanation';

const claim = (sequence: number, status: object): any => ({
  metadata: { name: `n${sequence}` },
  spec: { sequence },
  status,
});
const passedOver = [
  { bidder: 'did:a', reason: 'it cannot hear', unheard: true },
  { bidder: 'did:b', reason: 'it is full' },
];
const step = (name: string) => ({ step: name, at: '2030-01-01T00:00:00Z' });

it('names the bidders that could not see the last request, until another request gets a bid', () => {
  const declined = claim(1, { phase: 'Declined', passedOver });
  expect(unheardBy([declined, claim(2, { phase: 'Pending' })])).toEqual([
    'Bidder did:a did not bid for n1: it cannot hear.',
  ]);
  expect(unheardBy([declined, claim(2, { phase: 'Running', winner: {} })])).toEqual([]);
});

it.each<[object, RegExp]>([
  [{}, /^Stays. Waiting for the bidder's guest to boot/],
  [{ joinRefusal: { reason: 'A wrong token.' } }, /to join. A caller, .* A wrong token.$/],
  [
    { joinRefusal: { reason: 'Old.' }, agentLog: { lines: ['one', 'two'] } },
    /to join. Its last log line is: two$/,
  ],
  [{ steps: [step('joined')] }, /Waiting for its Node to be Ready.$/],
  [{ steps: [step('joined'), step('ready')] }, /^Stays.$/],
  [{ phase: 'Draining' }, /^Stays.$/],
])('says what a node waits for: %j', (status, reason) => {
  const nodes = [{ node: 'n1', shape: 'small', reason: 'Stays.' }];
  expect(withWaits(nodes, [claim(1, { phase: 'Running', ...status })])[0]?.reason).toMatch(reason);
});
