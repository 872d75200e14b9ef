import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { afterAll, beforeEach, describe, expect, it } from '@jest/globals';
import { Clock } from '@ebbtide/clock';
import { GuardedHttp } from '@ebbtide/guarded-http';
import { exportJWK, generateKeyPair, SignJWT, UnsecuredJWT } from 'jose';
import { Invalid } from './errors';
import { NSID } from './nsid';
import { MarketReader } from './reader';
import { keyBindingKey } from './record-keys';
import { issuerKeyId, verifyWorkloadToken } from './workload-token';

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
const reader = new MarketReader(new GuardedHttp(['127.0.0.1/32']), issuer, new Clock());
const verify = async (jwt: string | Promise<string>) =>
  verifyWorkloadToken(reader, await jwt, {
    issuer,
    audience: 'us',
    subject: 'node',
  });

beforeEach(() => void (pages = { '/.well-known/keys': keySet }));
afterAll(() => void server.close());

describe('verifyWorkloadToken', () => {
  it('says when the token was issued', async () => {
    await expect(verify(token({ iat: now }))).resolves.toEqual({ issuedAt: now * 1_000 });
  });

  it.each([{}, { sub: 'an-entity', wid_sub: 'node' }])(
    'takes the subject from sub or wid_sub: %j',
    async (changes) => {
      await expect(verify(token(changes))).resolves.toEqual({});
    },
  );

  it('takes an issuer that has a path', async () => {
    const path = '/v1/auth/sshsig/wid';
    pages = { [`${path}/.well-known/keys`]: keySet };
    const expected = { issuer: issuer + path, audience: 'us', subject: 'node' };
    await expect(verifyWorkloadToken(reader, await token({ iss: issuer + path }), expected)).resolves.toEqual(
      {},
    );
  });

  it('finds the keys by discovery', async () => {
    pages = { '/.well-known/openid-configuration': { jwks_uri: `${issuer}/jwks` }, '/jwks': keySet };
    await expect(verify(token())).resolves.toEqual({});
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

describe('verifyWorkloadToken, with a DID as the issuer', () => {
  const did = 'did:plc:aaaaaaaaaaaaaaaaaaaaaaaa';
  const kid = issuerKeyId(keySet.keys[0]!);
  const query = new URLSearchParams({ repo: did, collection: NSID.keyBinding, limit: '100' });
  const uri = `at://${did}/${NSID.keyBinding}/${keyBindingKey(did, kid)}`;
  const bind = (changes = {}) =>
    (pages[`/xrpc/com.atproto.repo.listRecords?${query}`] = {
      records: [
        { uri, cid: 'cid', value: { keyId: kid, challenge: did, service: 'workload_issuer', ...changes } },
      ],
    });
  let time = 0;
  const clock = Object.assign(new Clock(), { now: () => time });
  const reader = new MarketReader(new GuardedHttp(['127.0.0.1/32']), issuer, clock);
  beforeEach(() => void (time += 5_000));
  const check = async (header: object = { kid }, key = privateKey) => {
    const jwt = new SignJWT({ ...claims, iss: did }).setProtectedHeader({ alg: 'ES256', ...header });
    return verifyWorkloadToken(reader, await jwt.sign(key), { issuer: did, audience: 'us', subject: 'node' });
  };
  beforeEach(
    () =>
      void (pages = { [`/${did}`]: { id: did, service: [{ id: '#atproto_pds', serviceEndpoint: issuer }] } }),
  );

  it("takes a key that the issuer's repository binds", async () => {
    bind();
    await expect(check()).resolves.toEqual({});
    await expect(check({ kid }, (await generateKeyPair('ES256')).privateKey)).rejects.toBeInstanceOf(Invalid);
  });

  it.each([{ service: 'bidder_attestation' }, { challenge: 'did:plc:other' }, { keyId: 'did:key:other' }])(
    'refuses a key that is bound with %j',
    async (changes) => {
      bind(changes);
      await expect(check()).rejects.toBeInstanceOf(Invalid);
    },
  );

  it('asks the PDS once for any number of made-up keys, and notices a revocation within five seconds', async () => {
    bind();
    let calls = 0;
    const count = ({ url }: { url?: string }) => void (url!.startsWith('/xrpc/') && calls++);
    server.on('request', count);
    for (let made = 0; made < 20; made++) {
      const other = await generateKeyPair('ES256');
      const header = { kid: issuerKeyId(await exportJWK(other.publicKey)) };
      await expect(check(header, other.privateKey)).rejects.toBeInstanceOf(Invalid);
    }
    await expect(check()).resolves.toEqual({});
    server.off('request', count);
    expect(calls).toBe(1);
    bind({ service: 'revoked' });
    time += 5_000;
    await expect(check()).rejects.toBeInstanceOf(Invalid);
  });

  it("does not blame the token when the issuer's PDS fails", async () => {
    const error = await check().catch((error) => error);
    expect(error.message).toContain('HTTP 404');
    expect(error).not.toBeInstanceOf(Invalid);
  });
});
