import { bodyOf } from '@ebbtide/market';
import { expect, it } from '@jest/globals';
import { noBidMessage, noBidReason } from './no-bid-reason';

function reasonFor(status: number, body: object): string {
  try {
    return String(bodyOf({ status, body } as any, 'submitRfp at did:plc:abc'));
  } catch (error) {
    return noBidReason(error);
  }
}

it.each<[number, object, string]>([
  [
    403,
    { error: 'Forbidden', message: 'This server does not deal with that account.' },
    'it does not serve this account',
  ],
  [403, { ok: false, error: 'scope filter declined' }, 'it does not serve this account'],
  [403, { error: 'Forbidden', message: 'Pay first.' }, 'it answered the request with: Pay first.'],
  [502, {}, 'it answered the request with: HTTP 502'],
])('explains the answer %i %j', (status, body, reason) => {
  expect(reasonFor(status, body)).toBe(reason);
});

it('names each bidder, unless none of them serves the account', () => {
  const passed = (...reasons: string[]) =>
    noBidMessage(reasons.map((reason, index) => ({ bidder: `did:${index}`, kind: 'other', reason })));
  const refusal = 'it does not serve this account';
  expect(passed(refusal, refusal)).toBe('No bidder that was asked serves this account.');
  expect(passed(refusal, 'it is full')).toBe(`No acceptable bid came. did:0: ${refusal}; did:1: it is full`);
});

it('names a bidder that was not asked because it is excluded', () => {
  const excluded = { bidder: 'did:1', until: Infinity, reason: 'it has not confirmed the release of n' };
  expect(noBidMessage([{ bidder: 'did:0', kind: 'other', reason: 'it offers no VMs' }], excluded)).toBe(
    'No acceptable bid came. did:0: it offers no VMs; did:1: it is excluded, because it has not confirmed the release of n',
  );
});
