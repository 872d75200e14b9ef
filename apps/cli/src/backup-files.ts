import * as fs from 'node:fs';
import { homedir } from 'node:os';
import { dirname, isAbsolute, join, resolve } from 'node:path';
import {
  chunkPath,
  CHUNKS_FOLDER,
  contentOf,
  createKeyFile,
  decrypt,
  missingChunk,
  pack,
  readKeyFile,
  recipientOf,
  saveWhole,
  unpack,
  verify,
  withBlocks,
  type BackupKind,
  type Bytes,
} from '@ebbtide/backup';
import { hasCode } from '@ebbtide/files';
import { interruption } from '@ebbtide/processes';
import { progress } from './output';

export interface KeyOptions {
  keyFile?: string;
}

/** Saves the backup that `make` encrypts for the user's key, after checking that the key decrypts all of it. */
export async function writeBackup(
  kind: BackupKind,
  output: string,
  options: KeyOptions,
  make: (recipient: string, signal: AbortSignal) => Bytes,
): Promise<void> {
  const [path, keyFile] = [realPath(output), keyFileOf(options)];
  if (output === '-' || statOf(path)?.isFile() === false || !statOf(dirname(path))?.isDirectory())
    throw new Error(`-o must name a regular file in a folder that exists, and ${output} is not one.`);
  if (path === realPath(keyFile)) throw new Error(`-o must not name the key file, ${keyFile}.`);
  if (await createKeyFile(keyFile))
    progress(`Made the key ${keyFile}. Keep a copy elsewhere: without it, nobody can open your backups.`);
  const key = await readKeyFile(keyFile);
  // Catch Ctrl-C, so that the temporary file is removed.
  const signal = interruption();
  await saveWhole(path, make(await recipientOf(key), signal), async (written) => {
    await verify(kind, decrypt(written, key));
    signal.throwIfAborted();
  }).catch((error: unknown) => {
    throw signal.aborted ? new Error(`Interrupted. ${output} is as it was.`) : error;
  });
}

/** Passes a backup's archive to `use`, but only after the whole file has been authenticated. */
export async function readBackup<T>(
  kind: BackupKind,
  path: string,
  options: KeyOptions,
  use: (archive: Bytes) => Promise<T>,
  signal?: AbortSignal,
): Promise<T> {
  if (!statOf(path)?.isFile()) throw new Error(`-f must name a regular file, and ${path} is not one.`);
  const key = await readKeyFile(keyFileOf(options));
  await using file = await fs.promises.open(path);
  const opened = (): Bytes => decrypt(contentOf(file), key);
  const archive =
    kind === 'cluster' && statOf(join(dirname(path), CHUNKS_FOLDER))?.isDirectory()
      ? () => withChunksBeside(path, opened())
      : opened;
  for await (const piece of archive()) {
    void piece;
    signal?.throwIfAborted();
  }
  return await use(archive());
}

/** A backup that was copied from an installation's storage has its volume data in a folder beside it. Others pass unchanged. */
function withChunksBeside(path: string, archive: Bytes): Bytes {
  const read = (id: string): Promise<Buffer> =>
    fs.promises.readFile(join(dirname(path), chunkPath(id))).catch((error: unknown) => {
      throw hasCode(error, 'ENOENT') ? missingChunk(id) : error;
    });
  return pack('cluster', withBlocks(unpack('cluster', archive), read));
}

function keyFileOf({ keyFile }: KeyOptions): string {
  const config = process.env['XDG_CONFIG_HOME'] ?? '';
  return keyFile || join(isAbsolute(config) ? config : join(homedir(), '.config'), 'ebbtide/backup.key');
}

function statOf(path: string): fs.Stats | undefined {
  return fs.statSync(path, { throwIfNoEntry: false });
}

/** Resolves a symbolic link, so that its target is replaced and the link stays. */
function realPath(path: string): string {
  return statOf(path)?.isFile() ? fs.realpathSync(path) : resolve(path);
}
