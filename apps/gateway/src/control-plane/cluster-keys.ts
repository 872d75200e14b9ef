import { randomBytes } from 'node:crypto';
import { StoredSecret } from '@ebbtide/hosting';
import { createAuthority, generateKeyPair, type Credential } from '@ebbtide/pki';
import type { ClusterRef } from '@ebbtide/sdk';

/** Made once for each cluster. Every certificate is issued from them anew at each start. */
export type ClusterKeys = Record<
  'caCert' | 'caKey' | 'aggregatorCaCert' | 'aggregatorCaKey' | 'serviceAccountKey' | 'secretboxKey',
  string
>;

export function keysSecret({ namespace, id }: ClusterRef): StoredSecret<ClusterKeys> {
  return new StoredSecret(namespace, `cluster-${id}-keys`, 'cluster-keys');
}

export function caOf(keys: ClusterKeys): Credential {
  return { cert: keys.caCert, key: keys.caKey };
}

export async function generateClusterKeys(id: string): Promise<ClusterKeys> {
  const [ca, aggregator] = await Promise.all([
    createAuthority(`cluster-${id}`),
    createAuthority(`aggregator-${id}`),
  ]);
  return {
    caCert: ca.cert,
    caKey: ca.key,
    aggregatorCaCert: aggregator.cert,
    aggregatorCaKey: aggregator.key,
    serviceAccountKey: generateKeyPair().privateKey,
    secretboxKey: randomBytes(32).toString('base64'),
  };
}
