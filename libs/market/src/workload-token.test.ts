import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { afterAll, beforeEach, describe, expect, it } from '@jest/globals';
import { GuardedHttp } from '@ebbtide/guarded-http';
import { exportJWK, generateKeyPair, SignJWT, UnsecuredJWT } from 'jose';
import { Invalid } from './errors';
import { verifyWorkloadToken } from './workload-token';

const { publicKey, privateKey } = await generateKeyPair('ES256');
const keySet = { keys: [await exportJWK(publicKey)] };
let pages: Record<string, unknown>;
const server = createServer(({ url }, response) =>
  response.writeHead(url! in pages ? 200 : 404).end(JSON.stringify(pages[url!])),
);
await once(server.listen(0, '127.0.0.1'), 'listening');
const issuer = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;

const now = Math.floor(Date.now() / 1_000);
const claims = { iss: issuer, aud: 'us', sub: 'node', exp: now + 600 };
const token = (changes = {}, key = privateKey) =>
  new SignJWT({ ...claims, ...changes }).setProtectedHeader({ alg: 'ES256' }).sign(key);
const verify = async (jwt: string | Promise<string>) =>
  verifyWorkloadToken(new GuardedHttp(['127.0.0.1/32']), await jwt, {
    issuer,
    audience: 'us',
    subject: 'node',
  });

beforeEach(() => void (pages = { '/.well-known/keys': keySet }));
afterAll(() => void server.close());

describe('verifyWorkloadToken', () => {
  it.each([{}, { sub: 'an-entity', wid_sub: 'node' }])(
    'takes the subject from sub or wid_sub: %j',
    async (changes) => {
      await expect(verify(token(changes))).resolves.toBeUndefined();
    },
  );

  it('finds the keys by discovery', async () => {
    pages = { '/.well-known/openid-configuration': { jwks_uri: `${issuer}/jwks` }, '/jwks': keySet };
    await expect(verify(token())).resolves.toBeUndefined();
  });

  it.each<[string, () => string | Promise<string>]>([
    ['another subject', () => token({ sub: 'other' })],
    ['another wid_sub', () => token({ wid_sub: 'other' })],
    ['another audience', () => token({ aud: 'them' })],
    ['another issuer', () => token({ iss: 'other' })],
    ['a past expiry', () => token({ exp: now - 60 })],
    ['no expiry', () => token({ exp: undefined })],
    ['another key', async () => token({}, (await generateKeyPair('ES256')).privateKey)],
    ['no signature', () => new UnsecuredJWT(claims).encode()],
    ['no structure', () => 'nonsense'],
  ])('refuses a token with %s', async (_, make) => {
    await expect(verify(make())).rejects.toBeInstanceOf(Invalid);
  });

  it.each([
    ['missing', {}],
    ['malformed', { '/.well-known/keys': 'Down for maintenance' }],
    ['not named by discovery', { '/.well-known/openid-configuration': {} }],
  ])("does not blame the token when the issuer's keys are %s", async (_, served) => {
    pages = served;
    const error = await verify(token()).catch((error) => error);
    expect(error.message).toContain(`The keys of ${issuer}`);
    expect(error).not.toBeInstanceOf(Invalid);
  });
});
