import { generateKeyPairSync } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { connect, type ConnectionOptions } from 'node:tls';
import { Clock } from '@ebbtide/clock';
import type { Reconcile } from '@ebbtide/controller-kit';
import { fieldsOf } from '@ebbtide/hosting';
import { AcmeServer, DnsServer } from '@ebbtide/pebble';
import { certify, createAuthority } from '@ebbtide/pki';
import { listen } from '@ebbtide/sockets';
import { afterAll, expect, it } from '@jest/globals';
import { pinnedCaOf } from '../settings';
import { CertificateReconciler } from './certificate.reconciler';
import { PublicCertificate } from './public-certificate';
import { certificateIn, orderAt, type Stored } from './stored';

const [PINNED, HOST] = ['old.ebbtide.alt', 'new.ebbtide.alt'];
const dns = await DnsServer.start();
const pebble = await AcmeServer.prepare();
afterAll(() => Promise.all([dns.stop(), pebble.stop()]));
const ca = await createAuthority('private');
const SETTINGS = {
  publicUrl: `https://${PINNED}`,
  tlsCa: ca.cert,
  acmeHost: HOST,
  acmeDirectory: pebble.directory,
  acmeCa: pebble.ca,
};

/** A gateway whose hosting cluster holds one Secret, and can refuse to store a certificate in it. */
function gateway(changes = {}, accounts = 1) {
  const state = { secret: undefined as any, isFull: false, aheadMs: 0 };
  let notify!: (secret: object) => void;
  let reconcile!: Reconcile;
  const hosting = {
    namespace: 'system',
    clock: Object.assign(new Clock(), { now: () => Date.now() + state.aheadMs }),
    api: {
      get: async () => state.secret,
      list: async () => ({ items: Array.from({ length: accounts }) }),
      create: async (_: unknown, secret: object) => notify((state.secret = secret)),
      patch: async (_: unknown, __: unknown, { data }: any) => {
        if (state.isFull && data.cert) throw new Error('etcd is full');
        notify((state.secret = { ...state.secret, data: { ...state.secret.data, ...data } }));
      },
    },
    watch: () => ({ onChange: (handler: typeof notify) => (notify = handler) }),
    manages: () => true,
    leadership: { controller: (spec: { reconcile: Reconcile }) => (reconcile = spec.reconcile) },
  } as never;
  const [settings, log] = [
    { ...SETTINGS, ...changes },
    { warn() {}, info() {} },
  ] as [never, never];
  const certificate = new PublicCertificate(settings, hosting, log);
  const reconciler = new CertificateReconciler(settings, hosting, certificate, log);
  const stored = () => fieldsOf<Stored>(state.secret);
  return {
    state,
    stored,
    certificate,
    start: () => reconciler.onModuleInit(),
    reconcile: () => reconcile(''),
  };
}

it('gets and renews a certificate for one name, outlasts failures, and serves the others as before', async () => {
  const { state, stored, certificate, start, reconcile } = gateway();
  const { publicKey, privateKey: key } = generateKeyPairSync('rsa', {
    modulusLength: 2_048,
    publicKeyEncoding: { type: 'spki', format: 'pem' },
    privateKeyEncoding: { type: 'pkcs8', format: 'pem' },
  });
  const cert = await certify(
    ca,
    { commonName: 'own', hosts: [PINNED, '127.0.0.1'], usage: 'server' },
    publicKey,
  );
  const server = createServer({ cert, key, ...certificate.tlsOptions }).unref();
  await listen(server, { host: '127.0.0.1', port: 0 });
  const { port } = server.address() as AddressInfo;
  const serialAt = async (options: ConnectionOptions) => {
    const socket = connect({ host: '127.0.0.1', port, ALPNProtocols: ['h2', 'http/1.1'], ...options });
    await once(socket, 'secureConnect');
    const { serialNumber } = socket.getPeerCertificate();
    socket.destroy();
    return serialNumber;
  };
  const pinned = () =>
    Promise.all([PINNED, undefined].map((servername) => serialAt({ servername, ca: ca.cert })));
  const before = await pinned();

  await start();
  await reconcile();
  expect(certificate.report()).toEqual({
    state: 'Failing',
    message: expect.stringMatching(/no certificate from ACME yet.*no usable answer/),
  });
  expect(await reconcile()).toEqual({ at: Date.parse(JSON.parse(stored().failure!).retryAt) });

  await pebble.start({ dns, tlsPort: port, lifeSeconds: 3_000 });
  const trusting = { servername: HOST, ca: await pebble.root() };
  state.aheadMs = 10_000;
  await reconcile();
  expect(stored()).toMatchObject({ failure: '', challengeKey: '' });
  const first = await serialAt(trusting);
  expect(await serialAt({ ...trusting, maxVersion: 'TLSv1.2' })).toBe(first);
  // No system trusts pebble's root, just as none trusts a staging server's.
  expect([certificate.trustedUrl, certificate.report()?.message]).toEqual([
    undefined,
    expect.stringContaining('not publicly trusted'),
  ]);
  const { at } = (await reconcile()) as { at: number };
  expect(Math.round((at - Date.now()) / 100_000)).toBe(20);

  // A certificate from another server is replaced at once, whichever version of TLS the challenge is checked with.
  state.secret.data.directory = btoa('https://staging.example');
  await reconcile();
  expect(stored()).toMatchObject({ directory: pebble.directory, failure: '' });
  server.setSecureContext({ cert, key, ...certificate.tlsOptions, maxVersion: 'TLSv1.2' });
  state.secret.data.directory = btoa('https://staging.example');
  state.isFull = true;
  await expect(reconcile()).rejects.toThrow('etcd is full');
  await pebble.stop();
  state.isFull = false;
  await reconcile();
  const second = await serialAt(trusting);
  expect(second).not.toBe(first);

  state.aheadMs = 2_500_000;
  await reconcile();
  expect(certificate.report()?.message).toMatch(/is valid until.*The last order failed/);
  expect([await serialAt(trusting), await pinned()]).toEqual([second, before]);
  server.close();
});

it.each([
  ['a second name', {}, 1],
  ['the public name of a new installation', { acmeHost: PINNED }, 0],
  ['a public name that nobody pins', { acmeHost: PINNED, tlsCa: undefined }, 1],
  ['a pinned name, if the operator says so', { acmeHost: PINNED, acmeReplacesCa: true }, 1],
])('gives %s to ACME', async (_, changes, accounts) => {
  const { start, stored } = gateway(changes, accounts);
  await start();
  expect(stored().host).toBe({ ...SETTINGS, ...changes }.acmeHost);
});

it('does not give a pinned name to ACME, unless ACME had it before there were accounts', async () => {
  const [second, fresh, later] = [gateway(), gateway({ acmeHost: PINNED }, 0), gateway({ acmeHost: PINNED })];
  await Promise.all([second.start(), fresh.start()]);
  await expect(later.start()).rejects.toThrow('to a second name');
  later.state.secret = second.state.secret;
  await expect(later.start()).rejects.toThrow('to a second name');
  later.state.secret = fresh.state.secret;
  await expect(later.start()).resolves.toBeUndefined();
});

it.each([
  [HOST, undefined, ca.cert],
  [PINNED, undefined, undefined],
  [PINNED, 'https://10.0.0.1:8443', ca.cert],
])('with ACME for %s, pins the private CA at %s only if it serves there', (acmeHost, url, pinned) => {
  expect(pinnedCaOf({ ...SETTINGS, acmeHost } as never, url)).toBe(pinned);
});

it.each([
  [{}, 'Private'],
  [{ tlsCa: undefined }, undefined],
  [{ publicUrl: 'https://127.0.0.1' }, undefined],
])('without ACME and with %j, reports the state %s', (changes, state) => {
  expect(gateway({ ...changes, acmeHost: undefined }).certificate.report()?.state).toBe(state);
});

it('reads a Secret of format 1', () => {
  const file = new URL('../../fixtures/gateway-certificate-1.json', import.meta.url);
  const stored = fieldsOf<Stored>(JSON.parse(readFileSync(file, 'utf8')));
  const { notAfter } = certificateIn(stored, HOST)!.summary;
  const leftMs = Date.parse(notAfter) - orderAt(stored, { host: HOST, directory: stored.directory! });
  expect(Math.round(leftMs / 1_000)).toBe(1_000);
});
