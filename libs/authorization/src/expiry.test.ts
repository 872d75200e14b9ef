import { expect, it } from '@jest/globals';
import { confidentialClient, loopbackClient } from './client-metadata';
import { expiresAtOf, expiryOf, expiryWarning } from './expiry';
import type { SignIn } from './stored';

const NOW = Date.parse('2030-01-01T00:00:00Z');
const END = '2030-01-15T00:00:00.000Z';

it.each([
  ['a loopback client', { method: 'oauth', client: loopbackClient() }, END],
  [
    'a confidential client',
    { method: 'oauth', client: confidentialClient('https://a.example.com') },
    '2032-01-01T00:00:00.000Z',
  ],
  ['an app password', { method: 'app-password' }, ''],
])('knows when the authorisation of %s ends', (_, authorization, end) => {
  expect(expiryOf(authorization as never, NOW)).toBe(end);
});

it.each<[string, Partial<SignIn>, string | undefined]>([
  ['is valid', {}, END],
  ['has lapsed', { lapsed: 'revoked' }, undefined],
  ['is being withdrawn', { withdrawn: 'true' }, undefined],
  ['has been erased', { sealed: '' }, undefined],
  ['is an app password', { expiresAt: '' }, undefined],
  ['was stored without an end', { expiresAt: undefined }, undefined],
])('reports the end of an authorisation that %s as %j', (_, fields, end) => {
  expect(expiresAtOf({ sealed: 'x', expiresAt: END, ...fields } as SignIn)).toBe(end);
});

it('warns from five days ahead, and never if the end is unknown', () => {
  const from = Date.parse('2030-01-10T00:00:00Z');
  expect(expiryWarning(END, from - 1)).toBeUndefined();
  expect(expiryWarning(END, from)).toMatch(/ends at 2030-01-15T00:00:00Z.*`ebb login`/);
  expect(expiryWarning(END, Date.parse(END) + 1)).toBeDefined();
  expect(expiryWarning(undefined, from)).toBeUndefined();
});
