import { createHash, randomBytes } from 'node:crypto';
import { StoredSecret } from '@ebbtide/hosting';
import {
  createAuthority,
  generateKeyPair,
  isPair,
  publicKeyOf,
  renewedAuthority,
  type Credential,
} from '@ebbtide/pki';
import type { ClusterRef } from '@ebbtide/sdk';

/** A cluster's long-lived keys. Its certificates are issued from them each time its control plane starts. */
export type ClusterKeys = Record<
  'caCert' | 'caKey' | 'aggregatorCaCert' | 'aggregatorCaKey' | 'serviceAccountKey' | 'secretboxKey',
  string
> &
  // `caGeneration` is absent until the CA has been rotated. The next CA is present only during a rotation.
  Partial<Record<'caGeneration' | 'nextCaCert' | 'nextCaKey', string>> &
  // For a restored cluster: the ServiceAccount public keys of the clusters that it was restored from, as PEM.
  Partial<Record<'formerTokenVerifiers', string>>;

export function keysSecret({ namespace, id }: ClusterRef): StoredSecret<ClusterKeys> {
  return new StoredSecret(namespace, `cluster-${id}-keys`, 'cluster-keys');
}

export function caOf(keys: ClusterKeys): Credential {
  return { cert: keys.caCert, key: keys.caKey };
}

/** During a rotation, nodes get their certificates from the next CA. */
export function nodeCaOf(keys: ClusterKeys): Credential {
  return keys.nextCaCert && keys.nextCaKey ? { cert: keys.nextCaCert, key: keys.nextCaKey } : caOf(keys);
}

export function aggregatorCaOf(keys: ClusterKeys): Credential {
  return { cert: keys.aggregatorCaCert, key: keys.aggregatorCaKey };
}

/** The public keys with which the cluster's API server verifies tokens. The cluster's own key is first. */
export function tokenVerifiersOf({ serviceAccountKey, formerTokenVerifiers = '' }: ClusterKeys): string[] {
  return [publicKeyOf(serviceAccountKey), ...formerTokenVerifiers.split(/(?=-----BEGIN )/).filter(Boolean)];
}

export function trustedCas(keys: ClusterKeys): string {
  return keys.caCert + (keys.nextCaCert ?? '');
}

/** The fingerprint is stored with the cluster's data, so that keys that don't belong to that data are detected. */
export function keysFingerprint({ secretboxKey }: ClusterKeys): string {
  return `1:${createHash('sha256').update(`ebbtide keys ${secretboxKey}`).digest('hex')}`;
}

export function areKeysValid(keys: ClusterKeys): boolean {
  try {
    publicKeyOf(keys.serviceAccountKey);
    const cas = [caOf(keys), nodeCaOf(keys), aggregatorCaOf(keys)];
    return cas.every(isPair) && Buffer.from(keys.secretboxKey, 'base64').length === 32;
  } catch {
    return false;
  }
}

/** Returns the keys for this CA generation, and renews any CA certificate that is near its expiry. It is idempotent. */
export async function keysFor(
  id: string,
  build: { ca: number; trustsNextCa: boolean },
  stored: ClusterKeys,
): Promise<ClusterKeys> {
  const { nextCaCert, nextCaKey, ...keys } = stored;
  const make = (generation: number): Promise<Credential> => createAuthority(`cluster-${id}-${generation}`);
  const prepared = nextCaCert && nextCaKey ? { cert: nextCaCert, key: nextCaKey } : undefined;
  const moves = build.ca > Number(keys.caGeneration ?? 0);
  const ca = await renewedAuthority(moves ? (prepared ?? (await make(build.ca))) : caOf(keys));
  const aggregator = await renewedAuthority(aggregatorCaOf(keys));
  const next =
    build.trustsNextCa && (await renewedAuthority((!moves && prepared) || (await make(build.ca + 1))));
  return {
    ...keys,
    caCert: ca.cert,
    caKey: ca.key,
    aggregatorCaCert: aggregator.cert,
    ...(moves && { caGeneration: String(build.ca) }),
    ...(next && { nextCaCert: next.cert, nextCaKey: next.key }),
  };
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
