import { createHash, createPublicKey, type KeyObject } from 'node:crypto';
import type { Hosting } from '@ebbtide/hosting';
import { keysSecret, tokenVerifiersOf, type ClusterKeys } from '@ebbtide/keys';
import { EbbtideError, isDeleting, refOf } from '@ebbtide/sdk';
import { decodeProtectedHeader, jwtVerify } from 'jose';
import type { Route } from './route';

/** The issuer of the token in a ServiceAccount's Secret. It is the same in every cluster. */
export const SECRET_TOKEN_ISSUER = 'kubernetes/serviceaccount';
const READS_AT_ONCE = 16;

/**
 * A public key with which a cluster verifies tokens. A restored cluster also has the keys of the clusters it came
 * from.
 */
interface Verifier {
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
  /** Indexed by key id, and then by cluster id. */
  private readonly verifiers = new Map<string, Map<string, Verifier>>();
  /** The key ids of each cluster, which never change. */
  private readonly keyIds = new Map<string, string[]>();
  private readonly unread = new Set<string>();
  private readonly reads = new Map<string, Promise<void>>();

  constructor(private readonly hosting: Hosting) {
    hosting.clusters.onChange((cluster, { deleted }) => {
      const { id } = cluster.spec;
      if (deleted || isDeleting(cluster)) this.forget(id);
      else if (!this.keyIds.has(id)) this.unread.add(id);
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
    return (await isSignedBy(token, this.verifiers.get(keyId)?.get(id))) ? id : undefined;
  }

  /**
   * For a path that names no cluster. It is ambiguous if the cluster has restored copies, which accept the same
   * tokens.
   */
  private async signerOf(token: string, keyId: string): Promise<string | undefined> {
    const ids = [...this.unread];
    let isComplete = true;
    for (let at = 0; at < ids.length; at += READS_AT_ONCE) {
      const reads = await Promise.allSettled(ids.slice(at, at + READS_AT_ONCE).map((id) => this.read(id)));
      isComplete &&= reads.every(({ status }) => status === 'fulfilled');
    }
    if (!isComplete) throw keysUnreadable();
    const holders = [...(this.verifiers.get(keyId) ?? [])];
    const [id, signer] = holders.find(([, { isOwn }]) => isOwn) ?? holders[0] ?? [];
    if (!signer || !(await isSignedBy(token, signer))) return undefined;
    // Only restored clusters in the signer's own account make a token ambiguous, since anyone can restore a backup with this key.
    if (signer.isOwn && holders.filter(([, { account }]) => account === signer.account).length === 1)
      return id;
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
      .catch((cause: unknown) => Promise.reject(keysUnreadable(cause)));
    const publicKeys = keys ? publicKeysOf(keys) : [];
    // A cluster that has no keys yet is read again after its next change.
    if (publicKeys.length === 0) return void (this.hosting.cluster(id) === cluster && this.unread.delete(id));
    if (!this.unread.delete(id)) return;
    this.keyIds.set(id, publicKeys.map(keyIdOf));
    for (const [index, key] of publicKeys.entries()) {
      const clusters = this.verifiers.get(keyIdOf(key)) ?? new Map<string, Verifier>();
      this.verifiers.set(
        keyIdOf(key),
        clusters.set(id, { key, isOwn: index === 0, account: cluster.spec.account }),
      );
    }
  }

  private forget(id: string): void {
    for (const keyId of this.keyIds.get(id) ?? []) {
      const clusters = this.verifiers.get(keyId);
      if (clusters?.delete(id) && clusters.size === 0) this.verifiers.delete(keyId);
    }
    this.keyIds.delete(id);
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
  return createHash('sha256')
    .update(key.export({ type: 'spki', format: 'der' }))
    .digest('base64url');
}

function keyIdOfToken(token: string): string | undefined {
  try {
    return decodeProtectedHeader(token).kid;
  } catch {
    return undefined;
  }
}

async function isSignedBy(token: string, verifier: Verifier | undefined): Promise<boolean> {
  return (
    verifier !== undefined && (await jwtVerify(token, verifier.key).catch(() => undefined)) !== undefined
  );
}

function keysUnreadable(cause?: unknown): EbbtideError {
  return new EbbtideError('unavailable', "The keys that check this token can't be read now. Try again.", {
    cause,
  });
}
