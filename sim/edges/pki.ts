import type { Credential } from '../../libs/pki/src/authority';

// Stands for `@ebbtide/pki`, which signs on other threads and so in no fixed order. Nothing verifies these keys.

export { unused as certify, unused as fingerprint, unused as parsePublicKey } from './unused';

export const RENEWAL_AGE_MS = 180 * 86_400_000;

export async function issue(): Promise<Credential> {
  return { cert: 'cert', key: 'key' };
}

export { issue as createAuthority };

export async function renewedAuthority(authority: Credential): Promise<Credential> {
  return authority;
}

export function isPair(): boolean {
  return true;
}

export function generateKeyPair(): { publicKey: string; privateKey: string } {
  return { publicKey: 'public', privateKey: 'private' };
}

export function publicKeyOf(): string {
  return 'public';
}
