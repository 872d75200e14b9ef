import { expect, it } from '@jest/globals';
import { planVouchChange, type ExistingVouch } from './vouch-change';

const plan = (existing: ExistingVouch, verb: string, force = false) =>
  planVouchChange(existing, { bidder: 'did:web:b.test', vouched: verb === 'trust', force });
const plain = { $type: 'sh.tangled.graph.vouch', kind: 'vouch', createdAt: '2026-01-01T00:00:00Z' };

it.each<[string, ExistingVouch, string]>([
  ['trust', undefined, 'create'],
  ['trust', plain, 'none'],
  ['trust', { ...plain, reason: 'A friend' }, 'none'],
  ['untrust', undefined, 'none'],
  ['untrust', plain, 'delete'],
  ['untrust', {}, 'delete'],
])('%s with the record %j needs the action %s, with or without force', (verb, existing, action) => {
  expect([plan(existing, verb), plan(existing, verb, true)]).toEqual([{ action }, { action }]);
});

it.each<[string, ExistingVouch, string]>([
  ['trust', { kind: 'denounce', reason: 'Spam' }, 'a denouncement with the reason "Spam"'],
  ['trust', 'malformed', 'a malformed record'],
  ['untrust', { kind: 'denounce' }, 'a denouncement'],
  ['untrust', { ...plain, reason: 'A friend' }, 'a vouch with the reason "A friend"'],
  ['untrust', { ...plain, evidences: [] }, 'a vouch with the further fields "evidences"'],
  ['untrust', { kind: 'maybe' }, 'a record of the kind "maybe"'],
  ['untrust', 'malformed', 'a malformed record'],
])('%s discards the record %j only by force, and describes it', (verb, existing, discarded) => {
  expect(() => plan(existing, verb)).toThrow(`is ${discarded}, so it was left unchanged`);
  expect(plan(existing, verb, true)).toEqual({
    action: verb === 'trust' ? 'overwrite' : 'delete',
    discarded,
  });
});
