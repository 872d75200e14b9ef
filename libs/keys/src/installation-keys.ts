import { randomBytes } from 'node:crypto';
import { Hosting, StoredSecret } from '@ebbtide/hosting';
import { createAuthority, renewedAuthority, type Credential } from '@ebbtide/pki';
import type { FactoryProvider } from '@nestjs/common';

type Stored = Record<'tokenKey' | 'tunnelCaCert' | 'tunnelCaKey' | 'egressCaCert' | 'egressCaKey', string>;

/** The keys that all replicas of the gateway and the control-plane service share. No tenant can sign with any of them. */
export class InstallationKeys {
  static readonly provider: FactoryProvider = {
    provide: InstallationKeys,
    inject: [Hosting],
    useFactory: async ({ api, namespace }: Hosting) => {
      const secret = new StoredSecret<Stored>(namespace, 'gateway-keys', 'gateway-keys');
      const stored = await secret.readOrCreate(api, generate);
      // A renewed CA certificate has the same subject and key, so replicas trust each other's without storing it.
      return new InstallationKeys(
        Buffer.from(stored.tokenKey, 'base64'),
        await renewedAuthority({ cert: stored.tunnelCaCert, key: stored.tunnelCaKey }),
        await renewedAuthority({ cert: stored.egressCaCert, key: stored.egressCaKey }),
      );
    },
  };

  constructor(
    readonly tokenKey: Buffer,
    /** The CA for mutual TLS between nodes and the gateway. */
    readonly tunnelCa: Credential,
    /** The CA for mutual TLS between tenant API servers and the gateway, and for internal calls between services. */
    readonly egressCa: Credential,
  ) {}
}

async function generate(): Promise<Stored> {
  const tunnel = await createAuthority('ebbtide-tunnel');
  const egress = await createAuthority('ebbtide-egress');
  return {
    tokenKey: randomBytes(32).toString('base64'),
    tunnelCaCert: tunnel.cert,
    tunnelCaKey: tunnel.key,
    egressCaCert: egress.cert,
    egressCaKey: egress.key,
  };
}
