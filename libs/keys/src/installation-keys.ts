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
    useFactory: async ({ api, namespace }: Hosting) =>
      new InstallationKeys(
        await renewed(
          await new StoredSecret<Stored>(namespace, 'gateway-keys', 'gateway-keys').readOrCreate(
            api,
            generate,
          ),
        ),
      ),
  };

  readonly tokenKey: Buffer;
  /** The CA for mutual TLS between nodes and the gateway. */
  readonly tunnelCa: Credential;
  /** The CA for mutual TLS between tenant API servers and the gateway, and for internal calls between services. */
  readonly egressCa: Credential;

  constructor(stored: Stored) {
    this.tokenKey = Buffer.from(stored.tokenKey, 'base64');
    this.tunnelCa = { cert: stored.tunnelCaCert, key: stored.tunnelCaKey };
    this.egressCa = { cert: stored.egressCaCert, key: stored.egressCaKey };
  }
}

/** A renewed CA certificate has the same subject and key, so replicas trust each other's without storing it. */
async function renewed(stored: Stored): Promise<Stored> {
  const tunnel = await renewedAuthority({ cert: stored.tunnelCaCert, key: stored.tunnelCaKey });
  const egress = await renewedAuthority({ cert: stored.egressCaCert, key: stored.egressCaKey });
  return { ...stored, tunnelCaCert: tunnel.cert, egressCaCert: egress.cert };
}

async function generate(): Promise<Stored> {
  const [tunnel, egress] = await Promise.all([
    createAuthority('ebbtide-tunnel'),
    createAuthority('ebbtide-egress'),
  ]);
  return {
    tokenKey: randomBytes(32).toString('base64'),
    tunnelCaCert: tunnel.cert,
    tunnelCaKey: tunnel.key,
    egressCaCert: egress.cert,
    egressCaKey: egress.key,
  };
}
