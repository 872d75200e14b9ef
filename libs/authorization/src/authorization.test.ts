import { expect, it } from '@jest/globals';
import { LOGIN_PORTS } from '@ebbtide/sdk';
import { canBeConfidential, confidentialClient, loopbackClient, redirectUriOf } from './client-metadata';
import { AuthorizationKeys } from './keys';

it('opens what it sealed only under the same key and label, and in time', async () => {
  const [keys, value] = [new AuthorizationKeys(), { password: 'plain-text' }];
  const sealed = await keys.seal('did:a', value);
  expect(
    sealed
      .split('.')
      .map((part) => Buffer.from(part, 'base64url').toString())
      .join(),
  ).not.toContain('plain-text');
  expect(
    await Promise.all([
      keys.open('did:a', sealed),
      keys.open('did:b', sealed),
      new AuthorizationKeys().open('did:a', sealed),
      keys.open('did:a', await keys.seal('did:a', value, new Date(Date.now() - 2_000))),
    ]),
  ).toEqual([value, undefined, undefined, undefined]);
  expect(keys.publicKeys.keys[0]).not.toHaveProperty('d');
});

it.each([
  ['https://ebbtide.example.com', false, true],
  ['https://ebbtide.example.com', true, false],
  ['https://192.0.2.1', false, false],
  ['https://[2001:db8::1]', false, false],
  ['https://ebbtide.internal', false, false],
])('%s, with a private CA: %s, can be a confidential client: %s', (url, hasPrivateCa, can) => {
  expect(canBeConfidential(url, hasPrivateCa)).toBe(can);
});

it('has a way back for each port, and one for none', () => {
  const ways = [confidentialClient('https://a.example.com'), loopbackClient()].flatMap((client) =>
    [undefined, LOGIN_PORTS[1]].map((port) => redirectUriOf(client, port)),
  );
  expect(ways).toEqual([
    'https://a.example.com/v1/logins/callback',
    'https://a.example.com/v1/logins/callback?port=43872',
    'http://127.0.0.1/callback',
    'http://127.0.0.1:43872/callback',
  ]);
});
