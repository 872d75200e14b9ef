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

/** Made once for each cluster. Every certificate is issued from them anew at each start. */
export type ClusterKeys = Record<
  'caCert' | 'caKey' | 'aggregatorCaCert' | 'aggregatorCaKey' | 'serviceAccountKey' | 'secretboxKey',
  string
> &
  // The first is absent until the CA has been rotated, and the others outside a rotation.
  Partial<Record<'caGeneration' | 'nextCaCert' | 'nextCaKey', string>> &
  // Of a restored cluster: the public keys of those that it descends from, as PEM.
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

/** The public keys by which its API server checks tokens, its own first. */
export function tokenVerifiersOf({ serviceAccountKey, formerTokenVerifiers = '' }: ClusterKeys): string[] {
  return [publicKeyOf(serviceAccountKey), ...formerTokenVerifiers.split(/(?=-----BEGIN )/).filter(Boolean)];
}

export function trustedCas(keys: ClusterKeys): string {
  return keys.caCert + (keys.nextCaCert ?? '');
}

/** Stored beside the data, so that other keys are never taken for its own. */
export function keysFingerprint({ secretboxKey }: ClusterKeys): string {
  return `1:${createHash('sha256').update(`ebbtide keys ${secretboxKey}`).digest('hex')}`;
}

export function areWhole(keys: ClusterKeys): boolean {
  try {
    publicKeyOf(keys.serviceAccountKey);
    const cas = [caOf(keys), nodeCaOf(keys), aggregatorCaOf(keys)];
    return cas.every(isPair) && Buffer.from(keys.secretboxKey, 'base64').length === 32;
  } catch {
    return false;
  }
}

/** The keys that a build needs, with authorities that are far from their end. Safe to repeat. */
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
