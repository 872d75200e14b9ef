import { expect, it } from '@jest/globals';
import { servingSince } from './external-secrets';

const store = (status: string, at: number) => ({
  status: { conditions: [{ type: 'Ready', status, lastTransitionTime: new Date(at).toISOString() }] },
});

it.each([
  ['the vault is down', undefined, store('True', 0), undefined],
  ['the vault is back, and ESO has not seen it', 5_200, store('False', 0), undefined],
  ['ESO has seen it within the second', 5_200, store('True', 5_000), 5_200],
  ['the store is new', 5_200, store('True', 9_000), 9_000],
])('spends no retry before a sync can succeed: %s', (_, upSince, given, expected) => {
  expect(servingSince(upSince, given)).toBe(expected);
});
