import { Type } from 'class-transformer';
import { ValidateNested } from 'class-validator';
import { SECRET_LIMITS } from './constants';
import { EbbtideError } from './errors';
import { GROUP } from './names';
import { AboutCluster } from './nats/payloads';
import { Is, IsFlag, IsNested, IsWhole, Optional } from './payload';
import type { KubeObject } from './resources/kind';

/** Added to a Cluster before its first secret is stored, and removed once its data in the vault has been deleted. */
export const VAULT_FINALIZER = `${GROUP}/vault`;

/** The Secret in a tenant cluster with which its External Secrets Operator logs in to the vault. */
export const VAULT_CLIENT_SECRET = 'ebbtide-vault-client';

export function hasVault({ metadata }: KubeObject): boolean {
  return metadata?.finalizers?.includes(VAULT_FINALIZER) ?? false;
}

export const SECRET_PATH_HINT =
  'up to 8 names separated by slashes, with at most 200 characters in all. A name has letters, digits, dots, underscores and hyphens, and does not end in a dot, so ".." is not allowed';
export const SECRET_KEY_HINT = '1 to 253 characters, with no "=", white space or control character';

export function isSecretPath(value: unknown): value is string {
  return (
    typeof value === 'string' && value.length <= 200 && /^(?!.*\.(\/|$))[\w.-]+(\/[\w.-]+){0,7}$/.test(value)
  );
}

export function isSecretKey(value: unknown): value is string {
  return typeof value === 'string' && /^[^=\s\p{Cc}\p{Cs}]{1,253}$/u.test(value);
}

function IsKeys(): PropertyDecorator {
  return Is(
    `a list of 1 to ${SECRET_LIMITS.keys} keys, each of ${SECRET_KEY_HINT}`,
    (value) => isList(value) && value.every(isSecretKey),
  );
}

function isList(value: unknown): value is unknown[] {
  return Array.isArray(value) && value.length > 0 && value.length <= SECRET_LIMITS.keys;
}

const IsPath = (): PropertyDecorator => Is(SECRET_PATH_HINT, isSecretPath);
const IsVersion = (): PropertyDecorator => IsWhole(1, Number.MAX_SAFE_INTEGER);

export class SecretEntry {
  @Is(SECRET_KEY_HINT, isSecretKey) key!: string;
  @Is(
    'base64',
    (value) => typeof value === 'string' && Buffer.from(value, 'base64').toString('base64') === value,
  )
  base64!: string;
}

/** Entries from text or bytes. */
export function secretEntries(values: Iterable<readonly [string, string | Uint8Array]>): SecretEntry[] {
  return Array.from(values, ([key, value]) => ({ key, base64: Buffer.from(value).toString('base64') }));
}

export function checkSecretSize(entries: readonly SecretEntry[]): void {
  const bytes = entries.reduce(
    (sum, { key, base64 }) => sum + Buffer.byteLength(key) + Buffer.byteLength(base64, 'base64'),
    0,
  );
  const [amount, limit, unit] =
    entries.length > SECRET_LIMITS.keys
      ? [entries.length, SECRET_LIMITS.keys, 'keys']
      : [bytes, SECRET_LIMITS.bytes, 'bytes of keys and values'];
  if (amount > limit)
    throw new EbbtideError(
      'too-large',
      `A secret can have at most ${limit} ${unit}, and this would have ${amount}.`,
    );
}

export class SecretPath {
  @IsPath() path!: string;
}

export class SecretRead extends SecretPath {
  /** Defaults to the newest version. */
  @Optional() @IsVersion() version?: number;
}

export class SecretWrite extends SecretPath {
  @ValidateNested({ message: 'must be an object' })
  @Is(
    `a list of 1 to ${SECRET_LIMITS.keys} entries, each with a different key`,
    (value) =>
      isList(value) &&
      value.every((entry) => entry instanceof SecretEntry) &&
      new Set(value.map(({ key }) => key)).size === value.length,
  )
  @Type(() => SecretEntry)
  entries!: SecretEntry[];

  /** Drops the keys that are not given. */
  @Optional() @IsFlag() replace?: boolean;
}

export class SecretDeletion extends SecretPath {
  /** Removes only these keys. */
  @Optional() @IsKeys() keys?: string[];
  /** Erases every version, so that no rollback brings it back. */
  @Optional() @IsFlag() purge?: boolean;
}

export class SecretRollback extends SecretPath {
  @IsVersion() version!: number;
}

export class SecretVersion {
  path!: string;
  version!: number;
  createdAt!: string;
  deleted!: boolean;
}

export class SecretContent extends SecretVersion {
  entries!: SecretEntry[];
}

export class SecretVersions {
  versions!: SecretVersion[];
}

export class GetSecretCommand extends AboutCluster {
  @IsNested(SecretRead) secret!: SecretRead;
}

export class SetSecretCommand extends AboutCluster {
  @IsNested(SecretWrite) secret!: SecretWrite;
}

export class DeleteSecretCommand extends AboutCluster {
  @IsNested(SecretDeletion) secret!: SecretDeletion;
}

export class SecretHistoryCommand extends AboutCluster {
  @IsNested(SecretPath) secret!: SecretPath;
}

export class RollBackSecretCommand extends AboutCluster {
  @IsNested(SecretRollback) secret!: SecretRollback;
}
