import { createReadStream } from 'node:fs';
import { basename } from 'node:path';
import {
  checkSecretSize,
  isSecretKey,
  messageOf,
  SECRET_KEY_HINT,
  SECRET_LIMITS,
  secretEntries,
  type SecretEntry,
} from '@ebbtide/sdk';
import { parseEnvFile } from './env-file';

const STDIN = '-';
/** Comments, quotes and UTF-16 make an env file longer than its values. */
const ENV_FILE_BYTES = 4 * SECRET_LIMITS.bytes;

export interface Sources {
  pairs: string[];
  fromFile?: string[];
  fromEnvFile?: string[];
}

/** Collects the keys and values given to `ebb secret set`. No error quotes a value, or an argument that may be one. */
export async function entriesOf({ pairs, fromFile = [], fromEnvFile = [] }: Sources): Promise<SecretEntry[]> {
  const values = new Map<string, string | Buffer>();
  const add = (key: string, value: string | Buffer, where: string): void => {
    if (!isSecretKey(key)) throw new Error(`A key must be ${SECRET_KEY_HINT}, and ${where} has another.`);
    if (values.has(key)) throw new Error(`The key ${key} is given twice.`);
    values.set(key, value);
  };
  let stdinTaken = false;
  const read = (path: string, maxBytes: number): Promise<Buffer> => {
    if (path === STDIN && stdinTaken) throw new Error('Standard input can be read only once.');
    stdinTaken ||= path === STDIN;
    return readUpTo(path, maxBytes);
  };

  for (const [index, pair] of pairs.entries()) {
    const [key, value] = split(pair);
    const where = `argument ${index + 1} after the path`;
    if (key === undefined) throw new Error(`The ${where} must be KEY=VALUE.`);
    // Node has put this character in the place of bytes that were not UTF-8.
    if (value.includes('\uFFFD'))
      throw new Error(`The value of ${key} is not UTF-8. --from-file takes any bytes.`);
    add(key, value === STDIN ? await read(STDIN, SECRET_LIMITS.bytes) : value, where);
  }
  for (const [key, path] of fromFile.map(split)) {
    if (key === undefined && path === STDIN) throw new Error('Standard input needs a key: --from-file KEY=-');
    add(key ?? basename(path), await read(path, SECRET_LIMITS.bytes), '--from-file');
  }
  for (const path of fromEnvFile)
    for (const [key, value] of parseEnvFile(await read(path, ENV_FILE_BYTES), nameOf(path)))
      add(key, value, nameOf(path));
  if (values.size === 0) throw new Error('Give at least one KEY=VALUE, --from-file or --from-env-file.');
  const entries = secretEntries(values);
  checkSecretSize(entries);
  return entries;
}

function split(text: string): [key: string | undefined, rest: string] {
  const at = text.indexOf('=');
  return [at < 0 ? undefined : text.slice(0, at), text.slice(at + 1)];
}

function nameOf(path: string): string {
  return path === STDIN ? 'standard input' : path;
}

async function readUpTo(path: string, maxBytes: number): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  try {
    for await (const chunk of (path === STDIN
      ? process.stdin
      : createReadStream(path)) as AsyncIterable<Buffer>) {
      if ((bytes += chunk.length) > maxBytes) break;
      chunks.push(chunk);
    }
  } catch (cause) {
    throw new Error(`Can't read ${nameOf(path)}: ${messageOf(cause)}.`, { cause });
  }
  if (bytes > maxBytes)
    throw new Error(`${nameOf(path)} is too large: it must have at most ${maxBytes} bytes.`);
  return Buffer.concat(chunks);
}
