import { randomBytes } from 'node:crypto';
import { xsalsa20poly1305 } from '@noble/ciphers/salsa.js';

const PREFIX = Buffer.from('k8s:enc:secretbox:v1:key-1:');
const NONCE_BYTES = 24;

export function newSecretboxKey(): string {
  return randomBytes(32).toString('base64');
}

/**
 * A stored value under another key, as an API server would seal it. So a backup holds no key of a control
 * plane, and gives a new one none. A value that is not sealed, or that `from` does not open, stays as it is.
 */
export function resealed(value: Buffer, from: string, to: string): Buffer {
  if (!value.subarray(0, PREFIX.length).equals(PREFIX)) return value;
  const box = PREFIX.length + NONCE_BYTES;
  let plain: Uint8Array;
  try {
    plain = xsalsa20poly1305(Buffer.from(from, 'base64'), value.subarray(PREFIX.length, box)).decrypt(
      value.subarray(box),
    );
  } catch {
    return value;
  }
  const nonce = randomBytes(NONCE_BYTES);
  return Buffer.concat([PREFIX, nonce, xsalsa20poly1305(Buffer.from(to, 'base64'), nonce).encrypt(plain)]);
}
