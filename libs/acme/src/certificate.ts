import { createPrivateKey, hash, X509Certificate } from 'node:crypto';
import { createSecureContext } from 'node:tls';
import type { StoredCertificate } from '@ebbtide/sdk';
import { LRUCache } from 'lru-cache';

const MAX_PEM_LENGTH = 32 * 1_024;
/** The gateway signs with the key in every handshake, and a longer one would let a tenant use up its CPU. */
const MAX_RSA_BITS = 4_096;

interface Pair {
  cert: string;
  key: string;
}

export interface Certificate extends Pair {
  summary: StoredCertificate;
}

/** Parsing takes milliseconds, and is needed at every change of a pod. */
const parsed = new LRUCache<string, X509Certificate | string>({ max: 1_000 });

/** Checks a certificate chain and its key for a host. Returns why they can't be used, if they can't. */
export function readCertificate(pair: Pair, host: string, now: number): Certificate | string {
  if (pair.cert.length + pair.key.length > MAX_PEM_LENGTH)
    return 'The certificates and the key are larger than 32 KiB.';
  const digest = hash('sha256', pair.cert + pair.key).slice(0, 32);
  const leaf = parsed.get(digest) ?? parse(pair);
  parsed.set(digest, leaf);
  if (typeof leaf === 'string') return leaf;
  const summary = {
    digest,
    notBefore: leaf.validFromDate.toISOString(),
    notAfter: leaf.validToDate.toISOString(),
  };
  if (!leaf.checkHost(host.replace('*', 'any-name'))) return 'The certificate is for other hosts.';
  return leaf.validToDate.getTime() < now
    ? `The certificate expired at ${summary.notAfter}.`
    : { ...pair, summary };
}

function parse({ cert, key }: Pair): X509Certificate | string {
  try {
    const [leaf, privateKey] = [new X509Certificate(cert), createPrivateKey(key)];
    if ((privateKey.asymmetricKeyDetails?.modulusLength ?? 0) > MAX_RSA_BITS)
      return `The key has more than ${MAX_RSA_BITS} bits.`;
    if (!leaf.checkPrivateKey(privateKey)) return 'The key does not belong to the first certificate.';
    createSecureContext({ cert, key });
    return leaf;
  } catch {
    // OpenSSL's message would not help, and must not quote the key.
    return 'tls.crt must be a PEM certificate chain, and tls.key an unencrypted PEM private key that TLS accepts.';
  }
}
