import { expect, it } from '@jest/globals';
import { publicSettings } from './public-settings';

it('needs only the public URL', () => {
  expect(publicSettings({ EBBTIDE_PUBLIC_URL: 'https://ebb.example.com:8443' })).toEqual({
    EBBTIDE_PUBLIC_URL: 'https://ebb.example.com:8443',
    EBBTIDE_LISTEN: '0.0.0.0:8443',
    EBBTIDE_TUNNEL_LISTEN: '0.0.0.0:8444',
    EBBTIDE_TUNNEL_ADDRESS: 'ebb.example.com:8444',
  });
});

it.each([
  [{}, 'EBBTIDE_PUBLIC_URL is required'],
  [{ EBBTIDE_PUBLIC_URL: 'http://ebb.example.com' }, 'must be a URL that starts with https://'],
  [
    { EBBTIDE_PUBLIC_URL: 'https://ebb.example.com', EBBTIDE_NATS_URL: 'nats://a:1' },
    'EBBTIDE_NATS_URL must be unset',
  ],
])('refuses %j', (env, message) => {
  expect(() => publicSettings(env)).toThrow(message);
});

const WITH_DOMAIN = {
  EBBTIDE_PUBLIC_URL: 'https://ebb.example.com:8443',
  EBBTIDE_INGRESS_DOMAIN: 'example.net',
};

it.each([
  [{}, '0.0.0.0:443', '443'],
  [{ EBBTIDE_INGRESS_PORT: '9443' }, '0.0.0.0:9443', '9443'],
  [{ EBBTIDE_INGRESS_TLS_LISTEN: '192.0.2.2:9443' }, '192.0.2.2:9443', '9443'],
  [{ EBBTIDE_INGRESS_TLS_LISTEN: '192.0.2.2:9443', EBBTIDE_INGRESS_PORT: '443' }, '192.0.2.2:9443', '443'],
])('serves Ingresses with a domain and %j', (env, address, port) => {
  expect(publicSettings({ ...WITH_DOMAIN, ...env })).toMatchObject({
    EBBTIDE_INGRESS_LISTEN: '0.0.0.0:80',
    EBBTIDE_INGRESS_TLS_LISTEN: address,
    EBBTIDE_INGRESS_PORT: port,
  });
});

it.each([
  [
    { EBBTIDE_PUBLIC_URL: 'https://ebb.example.com' },
    'EBBTIDE_INGRESS_TLS_LISTEN and EBBTIDE_LISTEN both use port 443',
  ],
  [
    { EBBTIDE_INGRESS_PORT: '8444' },
    'EBBTIDE_INGRESS_TLS_LISTEN and EBBTIDE_TUNNEL_LISTEN both use port 8444',
  ],
  [
    { EBBTIDE_INGRESS_DOMAIN: '', EBBTIDE_ACME_DIRECTORY: 'https://acme.example' },
    'EBBTIDE_ACME_DIRECTORY has no effect',
  ],
])('refuses Ingresses with %j', (env, message) => {
  expect(() => publicSettings({ ...WITH_DOMAIN, ...env })).toThrow(message);
});
