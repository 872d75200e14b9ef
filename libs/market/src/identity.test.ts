import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { afterAll, beforeEach, describe, expect, it, jest } from '@jest/globals';
import { bytesToMultibase, Secp256k1Keypair } from '@atproto/crypto';
import { GuardedHttp } from '@ebbtide/guarded-http';
import { Invalid } from './errors';
import { IdentityResolver } from './identity';

const DID = `did:plc:${'a'.repeat(24)}`;
const key = await Secp256k1Keypair.create();
const good = {
  id: DID,
  verificationMethod: [{ id: `${DID}#atproto`, type: 'Multikey', publicKeyMultibase: key.did().slice(8) }],
  service: [{ id: '#atproto_pds', serviceEndpoint: 'https://pds.test' }],
};
let document: object | undefined;
let resolver: IdentityResolver;
const directory = createServer(({ url }, response) =>
  response.writeHead(document && url === `/${DID}` ? 200 : 503).end(JSON.stringify(document)),
);
await once(directory.listen(0, '127.0.0.1'), 'listening');

beforeEach(() => {
  document = good;
  resolver = new IdentityResolver(
    new GuardedHttp(['127.0.0.1/32']),
    `http://127.0.0.1:${(directory.address() as AddressInfo).port}`,
  );
});
afterAll(() => void directory.close());

describe('IdentityResolver', () => {
  it('reads the PDS and the signing key', async () => {
    expect(await resolver.resolve(DID)).toMatchObject({ pds: 'https://pds.test', signingKey: key.did() });
  });

  it('reads a key in the older form', async () => {
    const publicKeyMultibase = bytesToMultibase(key.publicKeyBytes(), 'base58btc');
    document = {
      ...good,
      verificationMethod: [{ id: '#atproto', type: 'EcdsaSecp256k1VerificationKey2019', publicKeyMultibase }],
    };
    expect((await resolver.resolve(DID)).signingKey).toBe(key.did());
  });

  it("takes the first entry with an id, and not another DID's", async () => {
    const publicKeyMultibase = (await Secp256k1Keypair.create()).did().slice(8);
    const otherKey = (id: string) => ({ id, type: 'Multikey', publicKeyMultibase });
    const otherPds = (id: string) => ({ id, serviceEndpoint: 'https://other.test' });
    document = {
      id: DID,
      verificationMethod: [
        otherKey('did:web:a.test#atproto'),
        ...good.verificationMethod,
        otherKey('#atproto'),
      ],
      service: [otherPds('did:web:a.test#atproto_pds'), ...good.service, otherPds(`${DID}#atproto_pds`)],
    };
    expect(await resolver.resolve(DID)).toMatchObject({ pds: 'https://pds.test', signingKey: key.did() });
  });

  it('remembers an answer, but not a failure', async () => {
    document = undefined;
    await expect(resolver.resolve(DID)).rejects.toMatchObject({ status: 503, final: false });
    document = good;
    const identity = await resolver.resolve(DID);
    document = undefined;
    expect(await resolver.resolve(DID)).toEqual(identity);
  });

  it.each([
    ["another DID's", { id: 'did:plc:other' }],
    ['names no PDS', { service: [] }],
    ['is malformed', { service: 1 }],
  ])('refuses a document with "%s"', async (message, changes) => {
    document = { ...good, ...changes };
    await expect(resolver.resolve(DID)).rejects.toThrow(message);
  });

  it.each([
    'did:key:z',
    'did:plc:short',
    'did:web:a.test:path',
    'did:web:a.test%3A99999',
    'did:web:1.2.3.4.5',
  ])('refuses %s for good, without a call', async (did) => {
    const json = jest.fn<GuardedHttp['json']>();
    const offline = new IdentityResolver({ json } as any, 'https://plc.test');
    await expect(offline.resolve(did)).rejects.toBeInstanceOf(Invalid);
    expect(json).not.toHaveBeenCalled();
  });

  it('turns an address into a URL', async () => {
    expect(await resolver.urlOf(`${DID}#atproto_pds`)).toBe('https://pds.test');
    expect(await resolver.urlOf('https://b.test')).toBe('https://b.test');
    await expect(resolver.urlOf(`${DID}#absent`)).rejects.toThrow('leads to no URL');
  });
});
