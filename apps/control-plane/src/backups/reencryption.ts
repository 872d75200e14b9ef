import { randomBytes } from 'node:crypto';
import { xsalsa20poly1305 } from '@noble/ciphers/salsa.js';

const PREFIX = Buffer.from('k8s:enc:secretbox:v1:key-1:');
const NONCE_BYTES = 24;

export function newSecretboxKey(): string {
  return randomBytes(32).toString('base64');
}

/**
 * Re-encrypts an etcd value with another secretbox key, in the API server's format, so that a backup shares no key with
 * any control plane. A value that is not encrypted, or that `from` can't decrypt, is returned unchanged.
 */
export function reencrypted(value: Buffer, from: string, to: string): Buffer {
  if (!value.subarray(0, PREFIX.length).equals(PREFIX)) return value;
  const box = PREFIX.length + NONCE_BYTES;
  const [oldNonce, nonce] = [value.subarray(PREFIX.length, box), randomBytes(NONCE_BYTES)];
  let plain: Uint8Array;
  try {
    plain = xsalsa20poly1305(Buffer.from(from, 'base64'), oldNonce).decrypt(value.subarray(box));
  } catch {
    return value;
  }
  return Buffer.concat([PREFIX, nonce, xsalsa20poly1305(Buffer.from(to, 'base64'), nonce).encrypt(plain)]);
}
