import { SERVICES } from '@ebbtide/sdk';

// The Secrets that the keeper app creates. Helm owns none of them, so no upgrade or uninstall touches them.

/** Each CA is trusted for one purpose, so that a client's certificate can't be used to pose as a peer. */
export const AUTHORITIES = ['internal', 'public', 'etcd', 'etcd-peer', 'nats-route'] as const;
export type Authority = (typeof AUTHORITIES)[number];

export const KEY_SECRETS = {
  authorities: 'ebbtide-authorities',
  store: 'ebbtide-store',
  vaultKeys: 'ebbtide-vault-keys',
  vaultToken: 'ebbtide-vault-token',
} as const;

export interface Certificate {
  secret: string;
  authority: Authority;
  commonName: string;
  hosts: string[];
  usage: 'client' | 'server' | 'both';
}

/** The names at which an installation is reached. `ingressDomain` is given only if it needs a certificate from us. */
export interface PublicNames {
  publicHost: string;
  ingressDomain?: string;
}

export function certificatesOf(namespace: string, { publicHost, ingressDomain }: PublicNames): Certificate[] {
  const at = (service: string): string => `${service}.${namespace}.svc`;
  const certificate = (
    name: string,
    authority: Authority,
    usage: Certificate['usage'],
    ...hosts: string[]
  ): Certificate => ({
    secret: `ebbtide-${name}-tls`,
    authority,
    commonName: name,
    hosts,
    usage,
  });
  return [
    // These have no host names, so NATS uses the certificate's subject as the user name.
    ...SERVICES.map((name) => certificate(name, 'internal', 'client')),
    ...['nats', 'vault', 'archive'].map((name) =>
      certificate(name, 'internal', 'server', at(`ebbtide-${name}`)),
    ),
    certificate('public', 'public', 'server', publicHost),
    ...(ingressDomain === undefined
      ? []
      : [certificate('ingress', 'public', 'server', `*.${ingressDomain}`)]),
    certificate('nats-route', 'nats-route', 'both', at('*.ebbtide-nats-peers')),
    // Also a client certificate, since etcd's JSON gateway uses it to call etcd.
    certificate(
      'etcd',
      'etcd',
      'both',
      at('ebbtide-etcd'),
      at('*.ebbtide-etcd-peers'),
      '127.0.0.1',
      'localhost',
    ),
    certificate('etcd-peer', 'etcd-peer', 'both', at('*.ebbtide-etcd-peers')),
  ];
}
