import { createPublicKey, randomBytes } from 'node:crypto';
import { Hosting, StoredSecret } from '@ebbtide/hosting';
import { generateKeyPair } from '@ebbtide/pki';
import type { FactoryProvider } from '@nestjs/common';
import { EncryptJWT, jwtDecrypt } from 'jose';
import { CLIENT_KEY_ID } from './client-metadata';

type Stored = Record<'sealKey' | 'clientKey', string>;

/** They are in the operator's namespace, so a copy of a home opens nothing. */
export class AuthorizationKeys {
  static readonly provider: FactoryProvider = {
    provide: AuthorizationKeys,
    inject: [Hosting],
    useFactory: async ({ api, namespace }: Hosting) => {
      const secret = new StoredSecret<Stored>(namespace, 'authorization-keys', 'authorization-keys');
      return new AuthorizationKeys(await secret.readOrCreate(api, () => Promise.resolve(generateKeys())));
    },
  };

  /** Signs for the OAuth client, as PEM. */
  readonly clientKey: string;
  private readonly sealKey: Buffer;

  constructor(stored: Stored = generateKeys()) {
    this.clientKey = stored.clientKey;
    this.sealKey = Buffer.from(stored.sealKey, 'base64');
  }

  get publicKeys(): { keys: object[] } {
    return { keys: [{ ...createPublicKey(this.clientKey).export({ format: 'jwk' }), kid: CLIENT_KEY_ID }] };
  }

  /** It opens only under the same label, so that one account's can't be put in another's place. */
  seal(label: string, value: object, expiresAt?: Date): Promise<string> {
    const sealed = new EncryptJWT({ value })
      .setProtectedHeader({ alg: 'dir', enc: 'A256GCM' })
      .setAudience(label);
    return (expiresAt ? sealed.setExpirationTime(expiresAt) : sealed).encrypt(this.sealKey);
  }

  /** Undefined if it is damaged, expired, or sealed under another key or label. */
  open<T>(label: string, sealed: string): Promise<T | undefined> {
    return jwtDecrypt<{ value: T }>(sealed, this.sealKey, {
      audience: label,
      keyManagementAlgorithms: ['dir'],
    }).then(
      ({ payload }) => payload.value,
      () => undefined,
    );
  }
}

function generateKeys(): Stored {
  return { sealKey: randomBytes(32).toString('base64'), clientKey: generateKeyPair().privateKey };
}
