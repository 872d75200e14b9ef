import { SERVICES } from '@ebbtide/sdk';

// The Secrets that the keeper makes. Helm owns none of them, so no upgrade or uninstall touches them.

/** Each is trusted for one thing, so that no client's certificate lets it pose as a peer. */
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

export function certificatesOf(namespace: string, publicHost: string): Certificate[] {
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
    // With no host name, NATS takes the subject for the user.
    ...SERVICES.map((name) => certificate(name, 'internal', 'client')),
    ...['nats', 'vault', 'archive'].map((name) =>
      certificate(name, 'internal', 'server', at(`ebbtide-${name}`)),
    ),
    certificate('public', 'public', 'server', publicHost),
    certificate('nats-route', 'nats-route', 'both', at('*.ebbtide-nats-peers')),
    // Its JSON gateway calls it with its own certificate.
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
