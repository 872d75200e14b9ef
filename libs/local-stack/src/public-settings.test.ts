import { expect, it } from '@jest/globals';
import { CATALOG } from '@ebbtide/settings';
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

it('refuses only the settings that wire the stack together, or that need a hosting cluster', () => {
  const refused = Object.values(CATALOG).flatMap(({ variable }) => {
    try {
      publicSettings({ EBBTIDE_PUBLIC_URL: 'https://ebb.example.com', [variable]: '1' });
      return [];
    } catch (error) {
      return String(error).includes(`${variable} must be unset: the local stack`)
        ? variable.replace('EBBTIDE_', '')
        : [];
    }
  });
  const known = `NATS_URL NATS_TOKEN NATS_USER NATS_PASSWORD NATS_CA_CERT NATS_CERT NATS_KEY OPS_LISTEN
    HOST_KUBECONFIG NAMESPACE CONTROL_PLANE_URL CONSOLE_PORT GUEST_LISTEN GUEST_URL STUN_SERVICE REPLICA_ADDRESS
    HOME_MANIFEST EGRESS_LISTEN EGRESS_ADDRESS STORE_ENDPOINT NODE_BUNDLE KUBE_VERSIONS_DIR NODE_BUNDLES
    STORE_CA_CERT STORE_CA_KEY STORE_PASSWORD CONTROL_PLANE_CGROUPS KUBE_APISERVER KUBE_CONTROLLER_MANAGER
    KUBE_SCHEDULER ARCHIVE_URL ARCHIVE_TLS RUNTIME STATE_DIR BUBBLEWRAP PODS ESO_IMAGE ESO_ALLOW_UNCONFINED
    MARKET_URL`;
  expect(refused).toEqual(known.split(/\s+/));
});
