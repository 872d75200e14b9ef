import { createPublicKey, randomBytes } from 'node:crypto';
import { Hosting, StoredSecret } from '@ebbtide/hosting';
import { generateKeyPair } from '@ebbtide/pki';
import type { FactoryProvider } from '@nestjs/common';
import { EncryptJWT, jwtDecrypt } from 'jose';
import { CLIENT_KEY_ID } from './client-metadata';

type Stored = Record<'sealKey' | 'clientKey', string>;

/**
 * The keys that encrypt accounts' credentials and sign for the OAuth client. They are stored in the operator's
 * namespace, so a copy of an account's namespace is not enough to decrypt its credentials.
 */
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

  /**
   * Encrypts a value. It can be decrypted only with the same label, so one account's value can't be substituted for
   * another's.
   */
  seal(label: string, value: object, expiresAt?: Date): Promise<string> {
    const sealed = new EncryptJWT({ value })
      .setProtectedHeader({ alg: 'dir', enc: 'A256GCM' })
      .setAudience(label);
    return (expiresAt ? sealed.setExpirationTime(expiresAt) : sealed).encrypt(this.sealKey);
  }

  /** Decrypts a value. Undefined if it is damaged or expired, or was encrypted with another key or label. */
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
