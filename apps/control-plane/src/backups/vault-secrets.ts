import {
  Bus,
  checkSecretSize,
  EbbtideError,
  hasVault,
  parsePayload,
  refOf,
  SecretWrite,
  type Cluster,
} from '@ebbtide/sdk';
import { damaged, type Entry } from '@ebbtide/backup';

// In a backup, each vault secret is one entry: its name is the secret's path, and its value the secret's data as JSON.

export const SECRET_SECTION = 'secret';

/** Yields the newest version of each secret that is not deleted. If the vault can't be read, the backup fails. */
export async function* readSecrets(bus: Bus, cluster: Cluster): AsyncGenerator<Entry> {
  if (!hasVault(cluster)) return;
  const ref = refOf(cluster);
  for (const { path, deleted } of (await bus.send('ebb.v1.secrets.list', { cluster: ref })).versions) {
    if (deleted) continue;
    const secret = await bus
      .send('ebb.v1.secrets.get', { cluster: ref, secret: { path } })
      .catch(ifDeletedSince);
    if (!secret) continue;
    const value = Buffer.from(JSON.stringify(secret.entries));
    yield { section: SECRET_SECTION, name: Buffer.from(path), value };
  }
}

export function secretIn({ name, value }: Entry): SecretWrite {
  try {
    const entries: unknown = JSON.parse(value.toString());
    const secret = parsePayload(SecretWrite, { path: name.toString(), entries });
    checkSecretSize(secret.entries);
    return secret;
  } catch (error) {
    // The JSON parser's message is not shown, because it would quote the secret.
    const why = error instanceof EbbtideError ? error.message.slice(0, -1) : 'the entries are not JSON';
    throw damaged(`a vault secret is not valid: ${why}`);
  }
}

function ifDeletedSince(error: unknown): undefined {
  if (error instanceof EbbtideError && error.code === 'not-found') return undefined;
  throw error;
}
