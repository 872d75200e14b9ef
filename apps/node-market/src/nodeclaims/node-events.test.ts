import { expect, it } from '@jest/globals';
import { eventsOf } from './node-events';

const claim = (status: object): any => ({
  spec: { shape: { name: 'small' }, reason: 'No node had room for pod default/web.' },
  status: { phase: 'Running', ...status },
});
const step = (name: string) => ({ steps: [{ step: name, at: '2030-01-01T00:00:00Z' }] });
const winner = { bidder: 'did:web:b' };
const draining = (mode: string) => ({ phase: 'Draining', drain: { mode }, message: 'Its contract ends.' });

it.each<[object, object, string[]]>([
  [
    {},
    step('rfp'),
    ['Normal Requested: Asked the market for a small guest. No node had room for pod default/web.'],
  ],
  [{}, { ...step('bid'), winner }, ['Normal BidChosen: Chose the bid of did:web:b.']],
  [
    {},
    { ...step('bid'), winner, bidder: 'did:web:refused' },
    ['Normal BidChosen: Chose the bid of did:web:b.'],
  ],
  [{}, step('bid'), ['Normal BidChosen: Chose a bid.']],
  [
    {},
    { ...step('receipt'), ...winner },
    ['Normal Rented: did:web:b confirmed the contract with a receipt.'],
  ],
  [{}, step('joined'), ['Normal Joined: The guest was authenticated, and received its node certificates.']],
  [step('joined'), step('joined'), []],
  [{}, { fault: { reason: 'It is full.' } }, ['Warning CannotStartPods: It is full. It will be replaced.']],
  [{}, draining('IfEmpty'), []],
  [{}, draining('Evict'), ['Normal Draining: Its contract ends.']],
  [draining('Evict'), draining('Deadline'), ['Warning ExpiryDeadline: Its contract ends.']],
  [draining('Evict'), { kept: { reason: 'A pod is pinned.' } }, ['Warning Kept: A pod is pinned.']],
  [
    {},
    { releaseOverdue: true, ...winner },
    ['Warning ReleaseOverdue: did:web:b has not confirmed the release, and is still being asked.'],
  ],
  [
    {},
    { releaseOverdue: true },
    ['Warning ReleaseOverdue: Its bidder has not confirmed the release, and is still being asked.'],
  ],
  [{}, { phase: 'Released', message: 'It was idle.' }, ['Normal Released: It was idle.']],
  [{}, { phase: 'Declined', message: 'Nobody bid.' }, ['Warning Declined: Nobody bid.']],
  [{}, { phase: 'Failed', message: 'It is too small.' }, ['Warning Failed: It is too small.']],
  [{}, { phase: 'Lost' }, ['Warning Lost: Its NodeClaim is Lost.']],
])('a change from %j to %j gives %j', (before, after, expected) => {
  const events = eventsOf(claim(before), claim(after));
  expect(events.map(({ type = 'Normal', reason, message }) => `${type} ${reason}: ${message}`)).toEqual(
    expected,
  );
});
