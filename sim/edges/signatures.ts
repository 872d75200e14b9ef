// Stands for `@atproto/crypto`, whose curves would take most of a run's time. A wrong signature still fails.

export { unused as formatDidKey, unused as multibaseToBytes } from './unused';

export class Secp256k1Keypair {
  constructor(private readonly key: string) {}

  static async import(key: string): Promise<Secp256k1Keypair> {
    return new Secp256k1Keypair(key);
  }

  did(): string {
    return `did:key:${this.key}`;
  }

  async sign(bytes: Uint8Array): Promise<Uint8Array> {
    return signatureOf(this.did(), bytes);
  }
}

export async function verifySignature(
  key: string,
  bytes: Uint8Array,
  signature: Uint8Array,
): Promise<boolean> {
  return signatureOf(key, bytes).equals(signature);
}

function signatureOf(key: string, bytes: Uint8Array): Buffer {
  return Buffer.concat([Buffer.from(key), bytes]);
}

export function parseDidKey(): never {
  throw new Error('The simulated bidders publish their keys over HTTP.');
}
