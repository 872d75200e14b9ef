import { generateKeyPairSync } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { connect, createSecureContext } from 'node:tls';
import { certify, createAuthority, issue } from '@ebbtide/pki';
import { afterAll, expect, it } from '@jest/globals';
import { IngressListeners } from './ingress-listeners';

const host = '127.0.0.1';
const ca = await createAuthority('test');
const rsa = generateKeyPairSync('rsa', {
  modulusLength: 2_048,
  publicKeyEncoding: { type: 'spki', format: 'pem' },
  privateKeyEncoding: { type: 'pkcs8', format: 'pem' },
});
const own = new Map([
  ['ec.test', await issue(ca, { hosts: ['ec.test'], usage: 'server' })],
  [
    'rsa.test',
    { cert: await certify(ca, { hosts: ['rsa.test'], usage: 'server' }, rsa.publicKey), key: rsa.privateKey },
  ],
]);

const folder = mkdtempSync(join(tmpdir(), 'ebbtide-ingress-'));
const wildcard = await issue(ca, { hosts: ['*.apps.test'], usage: 'server' });
const [ingressCert, ingressKey] = [join(folder, 'cert'), join(folder, 'key')];
writeFileSync(ingressCert, wildcard.cert);
writeFileSync(ingressKey, wildcard.key);

const address = { host, port: 0 };
const listeners = new IngressListeners(
  {
    ingressListen: address,
    ingressTlsListen: address,
    ingressCert,
    ingressKey,
    connectionsPerAddress: 10,
  } as any,
  {} as any,
  {
    forHost: async (name: string) => (own.has(name) ? createSecureContext(own.get(name)) : undefined),
  } as any,
  { stopHolding: () => undefined } as any,
  {} as any,
);
const { https: port } = (await listeners.open())!;
afterAll(() => (listeners.stop(), rmSync(folder, { recursive: true })));

it.each([
  ['rsa.test', 'DNS:rsa.test'],
  ['ec.test', 'DNS:ec.test'],
  ['web.apps.test', 'DNS:*.apps.test'],
])('presents the certificate of %s, whatever the type of its key', async (servername, names) => {
  const socket = connect({ host, port, servername, ca: ca.cert });
  await once(socket, 'secureConnect');
  expect(socket.getPeerCertificate().subjectaltname).toBe(names);
  socket.destroy();
});
