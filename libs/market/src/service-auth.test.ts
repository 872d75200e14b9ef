import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { afterAll, beforeEach, describe, expect, it, jest } from '@jest/globals';
import { P256Keypair, Secp256k1Keypair, type Keypair } from '@atproto/crypto';
import { Clock } from '@ebbtide/clock';
import { GuardedHttp } from '@ebbtide/guarded-http';
import * as z from 'zod';
import { IdentityResolver } from './identity';
import { CallVerifier } from './service-auth';

const [CALLER, US, STRANGER] = ['a', 'b', 'c'].map((letter) => `did:plc:${letter.repeat(24)}`);
let key: Keypair = await Secp256k1Keypair.create();
let keyId = '#atproto';
const lookedUp: string[] = [];
const directory = createServer(({ url }, response) => {
  const id = url!.slice(1);
  lookedUp.push(id);
  const verificationMethod = [{ id: keyId, type: 'Multikey', publicKeyMultibase: key.did().slice(8) }];
  const service = [{ id: '#atproto_pds', serviceEndpoint: 'https://pds.test' }];
  response.end(JSON.stringify({ id, verificationMethod, service }));
});
await once(directory.listen(0, '127.0.0.1'), 'listening');
afterAll(() => void directory.close());

let identities: IdentityResolver;
let verifier: CallVerifier;
beforeEach(() => {
  lookedUp.length = 0;
  identities = new IdentityResolver(
    new GuardedHttp(['127.0.0.1/32']),
    `http://127.0.0.1:${(directory.address() as AddressInfo).port}`,
  );
  verifier = new CallVerifier(
    identities,
    { url: 'https://us.test:8443', answersFor: (did) => did === US, dealsWith: (did) => did === CALLER },
    new Clock(),
  );
});
const procedure: any = {
  nsid: 'test.call',
  input: z.object({ uri: z.string() }),
  subject: ({ uri }: any) => uri,
};
const body = { uri: `at://${CALLER}/test.record/1` };
const now = Math.floor(Date.now() / 1_000);

async function bearer(changes = {}, signer = key, header = {}): Promise<string> {
  const claims = { iss: CALLER, aud: US, lxm: 'test.call', exp: now + 600, jti: randomUUID(), ...changes };
  const signed = [{ alg: signer.jwtAlg, ...header }, claims]
    .map((part) => Buffer.from(JSON.stringify(part)).toString('base64url'))
    .join('.');
  return `Bearer ${signed}.${Buffer.from(await signer.sign(new TextEncoder().encode(signed))).toString('base64url')}`;
}
const call = async (authorization: Promise<string> | string | undefined, input: unknown = body) =>
  (await verifier.verify(procedure, await authorization, input)).input;

describe('CallVerifier', () => {
  it.each([
    [US, 'go'],
    [`${US}#pdr_temp_market`, 'go'],
    ['did:web:us.test:8443', 'deno'],
    ['did:web:us.test%3A8443#pdr_temp_compute_event', 'deno'],
  ])('takes a call addressed to %s, in the dialect %s', async (aud, dialect) => {
    expect(await verifier.verify(procedure, await bearer({ aud }), body)).toEqual({
      input: body,
      dialect,
    });
    expect(await call(bearer({ aud }))).toEqual(body);
  });

  it.each<[string, () => Promise<string> | string | undefined]>([
    ['no token', () => undefined],
    ['a token that is no JWT', () => 'Bearer nonsense'],
    ['another procedure', () => bearer({ lxm: 'test.other' })],
    ['another audience', () => bearer({ aud: 'did:web:us.test' })],
    ['an expired token', () => bearer({ exp: now - 1 })],
    ['a token that lasts a day', () => bearer({ exp: now + 86_400 })],
    ['an access token', () => bearer({}, key, { typ: 'at+jwt' })],
    ['a refresh token', () => bearer({}, key, { typ: 'refresh+jwt' })],
    ['a DPoP proof', () => bearer({}, key, { typ: 'dpop+jwt' })],
    ['the kid of a key for labels', () => bearer({}, key, { kid: '#atproto_label' })],
    ['the alg none', () => bearer({}, key, { alg: 'none' })],
    ["an alg that is not the key's", () => bearer({}, key, { alg: 'ES256' })],
    ['another key', async () => bearer({}, await Secp256k1Keypair.create())],
  ])('answers 401 to %s', async (_, make) => {
    await expect(call(make())).rejects.toMatchObject({ status: 401 });
  });

  it('takes a token once, also from two calls at the same time', async () => {
    const token = await bearer();
    const results = await Promise.allSettled([call(token), call(token)]);
    expect(results.map(({ status }) => status).sort()).toEqual(['fulfilled', 'rejected']);
    await expect(call(`${token}==`)).rejects.toThrow('used before');
  });

  it('still refuses a used token if the clock passed its expiry, and was set back', async () => {
    const token = await bearer();
    await call(token);
    const ahead = jest.spyOn(Clock.prototype, 'now').mockReturnValue((now + 900) * 1_000);
    await call(bearer({ exp: now + 960 })).finally(() => ahead.mockRestore());
    await expect(call(token)).rejects.toThrow('used before');
  });

  it('follows a caller to its new key, also in two calls at the same time', async () => {
    await call(bearer());
    const old = key;
    key = await Secp256k1Keypair.create();
    expect(await Promise.all([call(bearer()), call(bearer())])).toEqual([body, body]);
    await expect(call(bearer({}, old))).rejects.toMatchObject({ status: 401 });
  });

  it('follows a caller to a key of the other curve', async () => {
    await call(bearer());
    key = await P256Keypair.create();
    expect(await call(bearer({}, key, { typ: 'JWT', kid: '#atproto' }))).toEqual(body);
  });

  it('follows a caller whose cached document had no key', async () => {
    keyId = '#other';
    await expect(identities.resolve(CALLER!)).resolves.toMatchObject({ signingKey: undefined });
    keyId = '#atproto';
    expect(await call(bearer())).toEqual(body);
  });

  it('looks again only once for many forged tokens', async () => {
    const forger = await Secp256k1Keypair.create();
    for (let count = 0; count < 3; count++)
      await expect(call(bearer({}, forger))).rejects.toMatchObject({ status: 401 });
    expect(lookedUp).toEqual([CALLER, CALLER]);
  });

  it('refuses an unknown caller without looking it up', async () => {
    await expect(call(bearer({ iss: STRANGER }))).rejects.toMatchObject({ status: 403 });
    expect(lookedUp).not.toContain(STRANGER);
  });

  it("refuses a call about another account's record", async () => {
    await expect(call(bearer(), { uri: `at://${STRANGER}/test.record/1` })).rejects.toMatchObject({
      status: 403,
    });
  });

  it('answers 400 to a malformed body', async () => {
    await expect(call(bearer(), { uri: 1 })).rejects.toMatchObject({ status: 400 });
  });
});
