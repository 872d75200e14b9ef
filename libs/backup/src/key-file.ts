import { randomUUID } from 'node:crypto';
import * as fs from 'node:fs';
import { dirname } from 'node:path';
import { createFolderDurably, hasCode, syncFolder } from '@ebbtide/files';
import { generateKey, recipientOf } from './encryption';

const MAX_KEY_FILE_BYTES = 16_384;

/** Reads a key file in `age-keygen`'s format: one key, and comments. Errors never quote the file's content. */
export async function readKeyFile(path: string): Promise<string> {
  const stats = fs.statSync(path, { throwIfNoEntry: false });
  if (!stats) throw new Error(`There is no key file ${path}. Name the backup's key with --key-file.`);
  const isSmall = (stats.isFile() || stats.isFIFO()) && stats.size <= MAX_KEY_FILE_BYTES;
  const lines = isSmall ? fs.readFileSync(path, 'utf8').split(/[\r\n]/) : [];
  const [key = '', ...more] = lines.map((line) => line.trim()).filter((line) => /^[^#]/.test(line));
  const recipient = await recipientOf(key).catch(() => undefined);
  if (!recipient || more.length > 0 || !key.startsWith('AGE-SECRET-KEY-1'))
    throw new Error(`${path} must be a key file: UTF-8 text with one whole key, AGE-SECRET-KEY-1…`);
  return key;
}

/** Creates the file atomically, and returns false if it exists. Of several concurrent callers, exactly one creates it. */
export async function createKeyFile(path: string): Promise<boolean> {
  if (fs.existsSync(path)) return false;
  const key = await generateKey();
  const text = `# Opens Ebbtide backups. Keep a copy elsewhere.\n# public key: ${await recipientOf(key)}\n${key}\n`;
  const draft = `${path}.${randomUUID()}`;
  await createFolderDurably(dirname(path));
  fs.writeFileSync(draft, text, { mode: 0o600, flush: true });
  try {
    fs.linkSync(draft, path);
    // Backups that are sealed with this key may be kept on another disk.
    await syncFolder(dirname(path));
    return true;
  } catch (error) {
    if (hasCode(error, 'EEXIST')) return false;
    throw error;
  } finally {
    fs.rmSync(draft);
  }
}
