import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { readState, writeState } from '@ebbtide/files';
import { generateAttestationKey } from '@ebbtide/market';
import { exportJWK, generateKeyPair, type JWK } from 'jose';

const FILE = 'keys.json';

export interface Keys {
  /** Signs records. */
  attestation: string;
  /** Signs workload tokens. */
  issuer: JWK;
}

/** Loads the bidder's keys, or creates them at its first start. */
export async function loadKeys(stateDir: string): Promise<Keys> {
  const file = join(stateDir, FILE);
  const stored = readState<Keys>(file);
  if (stored) return stored;
  const { privateKey } = await generateKeyPair('ES256', { extractable: true });
  const keys = { attestation: await generateAttestationKey(), issuer: await exportJWK(privateKey) };
  writeState(file, keys);
  return keys;
}

/** Whether a bidder has ever started in the folder. */
export function hasKeys(stateDir: string): boolean {
  return existsSync(join(stateDir, FILE));
}
