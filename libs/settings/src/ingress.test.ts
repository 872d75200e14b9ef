import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, it } from '@jest/globals';
import { createAuthority, issue } from '@ebbtide/pki';
import { checkSettings, readSettings } from './read';

const folder = mkdtempSync(join(tmpdir(), 'ebbtide-ingress-'));
afterAll(() => rmSync(folder, { recursive: true }));
const ca = await createAuthority('test');

async function pairFor(...hosts: string[]) {
  const { cert, key } = await issue(ca, { commonName: 'ingress', hosts, usage: 'server' });
  const path = join(folder, hosts.join());
  writeFileSync(`${path}.crt`, cert);
  writeFileSync(`${path}.key`, key);
  return { INGRESS_CERT: `${path}.crt`, INGRESS_KEY: `${path}.key` };
}

const VALID = {
  PUBLIC_URL: 'https://ebb.example.com:8443',
  LISTEN: '0.0.0.0:8443',
  INGRESS_DOMAIN: 'apps.example.net',
  INGRESS_LISTEN: '0.0.0.0:80',
  INGRESS_TLS_LISTEN: '0.0.0.0:443',
  ...(await pairFor('example.net', '*.apps.example.net')),
};
const envOf = (settings: Record<string, string>) =>
  Object.fromEntries(Object.entries(settings).map(([name, value]) => [`EBBTIDE_${name}`, value]));

it.each<[string, Record<string, string>]>([
  ['a domain with its ports and certificate', {}],
  ['one port on two addresses', { LISTEN: '192.0.2.1:443', INGRESS_TLS_LISTEN: '192.0.2.2:443' }],
  ['a console whose host only ends in the same letters', { PUBLIC_URL: 'https://myapps.example.net' }],
  [
    'a domain below localhost',
    {
      PUBLIC_URL: 'https://localhost',
      INGRESS_DOMAIN: 'apps.localhost',
      ...(await pairFor('*.apps.localhost')),
    },
  ],
  [
    'load balancers on another address',
    { LB_PORTS: '8000-8099', LB_BIND: '127.0.0.2', INGRESS_LISTEN: '127.0.0.1:8080' },
  ],
  ['resolvers of both families', { DNS_SERVERS: '192.0.2.53:53,[2001:db8::53]:5353' }],
])('accepts %s', (_, changed) => {
  expect(() => checkSettings(envOf({ ...VALID, ...changed }))).not.toThrow();
});

it.each<[string, Record<string, string>]>([
  ['INGRESS_LISTEN has no effect without EBBTIDE_INGRESS_DOMAIN', { INGRESS_DOMAIN: '' }],
  ['ACME_EMAIL has no effect without EBBTIDE_ACME_DIRECTORY', { ACME_EMAIL: 'ops@example.com' }],
  ['ACME_HOST has no effect without EBBTIDE_ACME_DIRECTORY', { ACME_HOST: 'ebbtide.example.com' }],
  ['ACME_CA has no effect without EBBTIDE_ACME_DIRECTORY', { ACME_CA: VALID.INGRESS_CERT }],
  ['must be a URL that starts with https://', { ACME_DIRECTORY: 'http://acme.example.com' }],
  ['must be a domain in lower case', { INGRESS_DOMAIN: '*.example.net' }],
  ['an IP address and a port', { DNS_SERVERS: 'dns.example.com:53' }],
  ['another registered domain', { PUBLIC_URL: 'https://console.apps.example.net' }],
  ['another registered domain', { PUBLIC_URL: 'https://apps.example.net' }],
  ['another registered domain', { PUBLIC_URL: 'https://example.net' }],
  ['must be a certificate for *.apps.example.net', await pairFor('*.example.net')],
  ['must be a certificate for *.apps.example.net', await pairFor('any.apps.example.net')],
  ['INGRESS_KEY must be the key of', { INGRESS_KEY: (await pairFor('other.example')).INGRESS_KEY }],
  ['INGRESS_TLS_LISTEN and EBBTIDE_LISTEN both use port 443', { LISTEN: '192.0.2.1:443' }],
  [
    'INGRESS_TLS_LISTEN and EBBTIDE_LISTEN both use port 443',
    { LISTEN: '[::]:443', INGRESS_TLS_LISTEN: '192.0.2.2:443' },
  ],
  ['INGRESS_TLS_LISTEN and EBBTIDE_INGRESS_LISTEN both use port 443', { INGRESS_LISTEN: '0.0.0.0:443' }],
  [
    'INGRESS_LISTEN and EBBTIDE_LB_PORTS both use port 8080',
    { LB_PORTS: '8000-8099', INGRESS_LISTEN: '0.0.0.0:8080' },
  ],
])('refuses settings with "%s" (%#)', (message, changed) => {
  expect(() => checkSettings(envOf({ ...VALID, ...changed }))).toThrow(message);
});

it('asks for a certificate only of a service that reads it', () => {
  const env = envOf({ INGRESS_DOMAIN: 'example.net' });
  expect(readSettings(env, ['ingressDomain'])).toEqual({ ingressDomain: 'example.net' });
  expect(() => readSettings(env, ['ingressDomain', 'ingressCert'])).toThrow(
    'EBBTIDE_INGRESS_CERT must be set together with EBBTIDE_INGRESS_DOMAIN',
  );
});
