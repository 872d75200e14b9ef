import { createHash, randomUUID } from 'node:crypto';
import * as fs from 'node:fs';
import { dirname, join, resolve } from 'node:path';

const CAN_SYNC_FOLDERS = process.platform !== 'win32';

export function hasCode(error: unknown, code: string): boolean {
  return (error as NodeJS.ErrnoException | undefined)?.code === code;
}

/** Writes by renaming a temporary file, so that readers see the old content or the new, never a part. */
export function writeAtomically(path: string, content: string | Uint8Array, mode = 0o600): void {
  replace(path, content, { mode });
}

/** Like `writeAtomically`, and also safe against power loss. Use it for data that can't be regenerated. */
export function writeDurably(path: string, content: string, mode = 0o600): void {
  const folder = resolve(dirname(path));
  const firstCreated = fs.mkdirSync(folder, { recursive: true });
  replace(path, content, { mode, flush: true });
  for (const each of [folder, ...parentsOfCreated(folder, firstCreated)]) syncFolderNow(each);
}

/** Creates a folder and its missing parents, for their owner alone, so that they survive a power loss. */
export async function createFolderDurably(path: string): Promise<void> {
  const folder = resolve(path);
  const firstCreated = await fs.promises.mkdir(folder, { recursive: true, mode: 0o700 });
  for (const each of parentsOfCreated(folder, firstCreated)) await syncFolder(each);
}

/** A new name is on disk only once the folder that holds it has been synced. */
function* parentsOfCreated(folder: string, firstCreated: string | undefined): Generator<string> {
  if (firstCreated === undefined) return;
  const last = dirname(firstCreated);
  while (folder.length > last.length) yield (folder = dirname(folder));
}

/** Makes the names in a folder safe against power loss. */
export async function syncFolder(path: string): Promise<void> {
  if (!CAN_SYNC_FOLDERS) return;
  await using folder = await fs.promises.open(path);
  await folder.sync();
}

function syncFolderNow(path: string): void {
  if (!CAN_SYNC_FOLDERS) return;
  const descriptor = fs.openSync(path, 'r');
  try {
    fs.fsyncSync(descriptor);
  } finally {
    fs.closeSync(descriptor);
  }
}

function replace(path: string, content: string | Uint8Array, options: fs.WriteFileOptions): void {
  fs.mkdirSync(dirname(path), { recursive: true });
  const draft = join(dirname(path), `.${randomUUID()}`);
  try {
    fs.writeFileSync(draft, content, options);
    fs.renameSync(draft, path);
  } catch (error) {
    fs.rmSync(draft, { force: true });
    throw error;
  }
}

/** Undefined only if the file does not exist. Any other failure is thrown. */
export function readIfPresent(path: string): string | undefined {
  try {
    return fs.readFileSync(path, 'utf8');
  } catch (error) {
    if (hasCode(error, 'ENOENT') || hasCode(error, 'ESRCH')) return undefined;
    throw error;
  }
}

/** The files of a mounted TLS Secret, as Node's TLS options. */
export function readTlsFolder(folder: string): { ca: string; cert: string; key: string } {
  const read = (name: string): string => fs.readFileSync(join(folder, name), 'utf8');
  return { ca: read('ca.crt'), cert: read('tls.crt'), key: read('tls.key') };
}

/** The names in a folder, without hidden and temporary files. A folder that does not exist has none. */
export function listFolder(path: string): string[] {
  try {
    return fs.readdirSync(path).filter((name) => !name.startsWith('.'));
  } catch (error) {
    if (hasCode(error, 'ENOENT')) return [];
    throw error;
  }
}

const STATE_FORMAT = 1;

/** Stores a value as JSON, with the version of its format. */
export function writeState(path: string, value: object, mode?: number): void {
  writeDurably(path, `${JSON.stringify({ format: STATE_FORMAT, ...value }, null, 2)}\n`, mode);
}

export function readState<T extends object>(path: string): T | undefined {
  const text = readIfPresent(path);
  if (text === undefined) return undefined;
  let stored: { format?: unknown };
  try {
    stored = { ...(JSON.parse(text) as object) };
  } catch {
    // The parser's message quotes the text, which may hold a secret.
    throw new Error(`${path} is damaged: it is not JSON. Restore it from a backup.`);
  }
  const { format, ...value } = stored;
  if (format !== STATE_FORMAT) {
    throw new Error(
      `${path} has format ${JSON.stringify(format)}, and this version reads only format ${STATE_FORMAT}.`,
    );
  }
  return value as T;
}

export async function sha256OfFile(path: string): Promise<string> {
  const hash = createHash('sha256');
  // Reuse one buffer. The many buffers of a stream would stay in the process's memory long afterwards.
  const buffer = Buffer.allocUnsafe(2 ** 20);
  const file = await fs.promises.open(path);
  try {
    for (let length; (length = (await file.read(buffer)).bytesRead) > 0;)
      hash.update(buffer.subarray(0, length));
  } finally {
    await file.close();
  }
  return hash.digest('hex');
}

/** The end of a log, to show why its process failed. */
export function lastLines(path: string, count: number): string {
  if (!fs.existsSync(path)) return '';
  const descriptor = fs.openSync(path, 'r');
  try {
    const buffer = Buffer.alloc(8_192);
    const start = Math.max(0, fs.fstatSync(descriptor).size - buffer.length);
    const length = fs.readSync(descriptor, buffer, 0, buffer.length, start);
    return buffer.toString('utf8', 0, length).trimEnd().split('\n').slice(-count).join('\n');
  } finally {
    fs.closeSync(descriptor);
  }
}
