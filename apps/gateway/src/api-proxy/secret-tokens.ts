import { createPublicKey, hash, type KeyObject } from 'node:crypto';
import { allOf } from '@ebbtide/concurrency';
import type { Hosting } from '@ebbtide/hosting';
import { keysSecret, tokenVerifiersOf, type ClusterKeys } from '@ebbtide/keys';
import { EbbtideError, isDeleting, refOf } from '@ebbtide/sdk';
import { decodeProtectedHeader, jwtVerify } from 'jose';
import pLimit from 'p-limit';
import { Groups } from '../groups';
import type { Route } from './route';

/** The issuer of the token in a ServiceAccount's Secret. It is the same in every cluster. */
export const SECRET_TOKEN_ISSUER = 'kubernetes/serviceaccount';
const READS_AT_ONCE = 16;
const KEYS_UNREADABLE = "The keys that check this token can't be read now. Try again.";

/**
 * A public key with which a cluster verifies tokens. A restored cluster also has the keys of the clusters it came
 * from.
 */
interface Verifier {
  clusterId: string;
  key: KeyObject;
  isOwn: boolean;
  account: string;
}

/**
 * Finds the cluster of a ServiceAccount Secret's token, which names no cluster, by its signing key. The signature is
 * verified here, because otherwise anyone could learn from an API server's error that a cluster exists. No keys are
 * read until the first such token arrives.
 */
export class SecretTokens {
  /** By key id. */
  private readonly verifiers = new Groups<Verifier>();
  /** For each cluster whose keys have been read, the functions that remove them. A cluster's keys never change. */
  private readonly removers = new Map<string, (() => void)[]>();
  private readonly unread = new Set<string>();
  private readonly reads = new Map<string, Promise<void>>();

  constructor(private readonly hosting: Hosting) {
    hosting.clusters.onChange((cluster, { deleted }) => {
      const { id } = cluster.spec;
      if (deleted || isDeleting(cluster)) this.forget(id);
      else if (!this.removers.has(id)) this.unread.add(id);
    });
  }

  /** Returns undefined unless the token was signed by a key of the cluster that the route names. */
  async clusterIdOf(token: string, { clusterKey }: Route): Promise<string | undefined> {
    const keyId = keyIdOfToken(token);
    if (keyId === undefined) return undefined;
    if (clusterKey === undefined) return this.signerOf(token, keyId);
    const id = this.hosting.clusters.get(clusterKey)?.spec.id;
    if (id === undefined) return undefined;
    await this.read(id);
    const verifier = this.verifiers.of(keyId).find(({ clusterId }) => clusterId === id);
    return verifier && (await isSignedBy(token, verifier)) ? id : undefined;
  }

  /**
   * For a path that names no cluster. It is ambiguous if the cluster has restored copies, which accept the same
   * tokens.
   */
  private async signerOf(token: string, keyId: string): Promise<string | undefined> {
    const limit = pLimit(READS_AT_ONCE);
    await allOf([...this.unread].map((id) => limit(() => this.read(id))));
    const holders = this.verifiers.of(keyId);
    const signer = holders.find(({ isOwn }) => isOwn) ?? holders[0];
    if (!signer || !(await isSignedBy(token, signer))) return undefined;
    // Only restored clusters in the signer's own account make a token ambiguous, since anyone can
    // restore a backup with this key.
    if (signer.isOwn && holders.filter(({ account }) => account === signer.account).length === 1)
      return signer.clusterId;
    throw new EbbtideError(
      'forbidden',
      "A cluster that was restored from a backup accepts this token, so the path must name the cluster. Start it with the path of the kubeconfig's server, /clusters/ACCOUNT/NAME.",
    );
  }

  private async read(id: string): Promise<void> {
    if (!this.unread.has(id)) return;
    const reading = this.reads.get(id) ?? this.readKeys(id).finally(() => this.reads.delete(id));
    this.reads.set(id, reading);
    await reading;
  }

  private async readKeys(id: string): Promise<void> {
    const cluster = this.hosting.cluster(id);
    if (!cluster) return;
    const keys = await keysSecret(refOf(cluster))
      .read(this.hosting.api)
      .catch((cause: unknown) => {
        throw new EbbtideError('unavailable', KEYS_UNREADABLE, { cause });
      });
    const publicKeys = keys ? publicKeysOf(keys) : [];
    // A cluster that has no keys yet is read again after its next change.
    if (publicKeys.length === 0) return void (this.hosting.cluster(id) === cluster && this.unread.delete(id));
    if (!this.unread.delete(id)) return;
    const { account } = cluster.spec;
    const removers = publicKeys.map((key, index) =>
      this.verifiers.add(keyIdOf(key), { clusterId: id, key, isOwn: index === 0, account }),
    );
    this.removers.set(id, removers);
  }

  private forget(id: string): void {
    for (const remove of this.removers.get(id) ?? []) remove();
    this.removers.delete(id);
    this.unread.delete(id);
  }
}

/** Returns no keys if they are corrupt, since such a cluster can't start anyway. */
function publicKeysOf(keys: ClusterKeys): KeyObject[] {
  try {
    return tokenVerifiersOf(keys).map((pem) => createPublicKey(pem));
  } catch {
    return [];
  }
}

/** Computes a key's id in the way that Kubernetes computes a token's `kid`. */
function keyIdOf(key: KeyObject): string {
  return hash('sha256', key.export({ type: 'spki', format: 'der' }), 'base64url');
}

function keyIdOfToken(token: string): string | undefined {
  try {
    return decodeProtectedHeader(token).kid;
  } catch {
    return undefined;
  }
}

function isSignedBy(token: string, { key }: Verifier): Promise<boolean> {
  return jwtVerify(token, key).then(Boolean, () => false);
}
