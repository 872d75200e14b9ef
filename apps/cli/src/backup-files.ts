import * as fs from 'node:fs';
import { homedir } from 'node:os';
import { dirname, isAbsolute, join, resolve } from 'node:path';
import {
  contentOf,
  createKeyFile,
  decrypt,
  readKeyFile,
  recipientOf,
  saveWhole,
  verify,
  type BackupKind,
  type Bytes,
} from '@ebbtide/backup';
import { interruption } from '@ebbtide/host';
import type { KeyOptions } from './backup';
import { progress } from './output';

/** Saves what `make` encrypts for the user's key, if that key then opens it whole. */
export async function writeBackup(
  kind: BackupKind,
  output: string,
  options: KeyOptions,
  make: (recipient: string, signal: AbortSignal) => Bytes,
): Promise<void> {
  const [path, keyFile] = [realPath(output), keyFileOf(options)];
  if (output === '-' || statOf(path)?.isFile() === false || !statOf(dirname(path))?.isDirectory())
    throw new Error(`-o must name a regular file in a folder that exists, and ${output} is none.`);
  if (path === realPath(keyFile)) throw new Error(`-o must not name the key file, ${keyFile}.`);
  if (await createKeyFile(keyFile))
    progress(`Made the key ${keyFile}. Keep a copy elsewhere: without it, nobody can open your backups.`);
  const key = await readKeyFile(keyFile);
  // So that a Ctrl-C leaves no draft.
  const signal = interruption();
  await saveWhole(path, make(await recipientOf(key), signal), async (written) => {
    await verify(kind, decrypt(written, key));
    signal.throwIfAborted();
  }).catch((error: unknown) => {
    throw signal.aborted ? new Error(`Interrupted. ${output} is as it was.`) : error;
  });
}

/** Hands on a backup's archive, once all of the file has proved to be unaltered. */
export async function readBackup<T>(
  path: string,
  options: KeyOptions,
  use: (archive: Bytes) => Promise<T>,
): Promise<T> {
  if (!statOf(path)?.isFile()) throw new Error(`-f must name a regular file, and ${path} is none.`);
  const key = await readKeyFile(keyFileOf(options));
  await using file = await fs.promises.open(path);
  for await (const piece of decrypt(contentOf(file), key)) void piece;
  return await use(decrypt(contentOf(file), key));
}

function keyFileOf({ keyFile }: KeyOptions): string {
  const config = process.env['XDG_CONFIG_HOME'] ?? '';
  return keyFile || join(isAbsolute(config) ? config : join(homedir(), '.config'), 'ebbtide/backup.key');
}

function statOf(path: string): fs.Stats | undefined {
  return fs.statSync(path, { throwIfNoEntry: false });
}

/** So that a link stays, and what it points to is replaced. */
function realPath(path: string): string {
  return statOf(path)?.isFile() ? fs.realpathSync(path) : resolve(path);
}
