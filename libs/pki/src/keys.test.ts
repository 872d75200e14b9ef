import { generateKeyPairSync } from 'node:crypto';
import { describe, expect, it } from '@jest/globals';
import { fingerprint, generateKeyPair, parsePublicKey, publicKeyOf } from './keys';

const { publicKey, privateKey } = generateKeyPair();
const print = (pem: string) => fingerprint(parsePublicKey(pem)!);

describe('keys', () => {
  it('have one fingerprint each, however they are written', () => {
    expect(print(publicKeyOf(privateKey).replaceAll('\n', '\r\n'))).toBe(print(publicKey));
    expect(print(generateKeyPair().publicKey)).not.toBe(print(publicKey));
  });

  it.each([
    ['a private key', privateKey],
    ['a cut key', publicKey.slice(0, 60)],
    ['another curve', generateKeyPairSync('ed25519').publicKey.export({ type: 'spki', format: 'pem' })],
  ])('do not take %s for a public key', (_, pem) => {
    expect(parsePublicKey(String(pem))).toBeUndefined();
  });
});
