import { randomUUID } from 'node:crypto';
import * as fs from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { pollUntil } from '@ebbtide/concurrency';
import { decodeForEditing, hasCode } from '@ebbtide/files';
import { checkKubeconfig } from './entries';
import { YamlText } from './yaml-text';

const MAX_MEBIBYTES = 4;
const LOCK_WAIT_MS = 5_000;

/** One of the user's kubeconfig files, which need not exist. */
export interface ConfigFile {
  path: string;
  config: YamlText;
  stats?: fs.Stats;
  /** Encodes text with this file's encoding and byte-order mark. */
  encode(text: string): Buffer;
}

/** The files that kubectl reads, in order of precedence. */
export function configPaths(env: NodeJS.ProcessEnv): string[] {
  const listed = (env['KUBECONFIG'] ?? '').split(delimiter).filter(Boolean);
  return listed.length > 0 ? listed : [join(env['HOME'] || homedir(), '.kube/config')];
}

export function readConfigFile(path: string): ConfigFile {
  const stats = fs.statSync(path, { throwIfNoEntry: false });
  if (stats && !stats.isFile()) throw new Error('it is not a regular file');
  if (stats && stats.size > MAX_MEBIBYTES * 2 ** 20)
    throw new Error(`it is larger than ${MAX_MEBIBYTES} MiB`);
  const file = decodeForEditing(stats ? fs.readFileSync(path) : Buffer.alloc(0));
  if (!file) throw new Error('it is not UTF-8 text');
  const config = new YamlText(file.text);
  checkKubeconfig(config);
  return { path, config, stats, encode: file.encode };
}

/** Replacing a file by rename would bypass its read-only mode and break its hard links, so both are refused. */
export function checkWritable({ path, stats }: ConfigFile): void {
  if (!stats) return;
  if ((stats.mode & 0o222) === 0) throw new Error('it is read-only');
  if (stats.nlink > 1) throw new Error('it has hard links, which would keep the old content');
  fs.accessSync(path, fs.constants.W_OK);
}

/** Replaces the content atomically, and keeps the mode, the owner and any symbolic link. */
export function writeConfigFile(file: ConfigFile, text: string): void {
  const { stats } = file;
  const target = linkTarget(file.path);
  const draft = join(dirname(target), `.${randomUUID()}`);
  fs.mkdirSync(dirname(target), { recursive: true, mode: 0o700 });
  try {
    fs.writeFileSync(draft, file.encode(text), { mode: 0o600, flag: 'wx', flush: true });
    if (stats) fs.chownSync(draft, stats.uid, stats.gid);
    if (stats) fs.chmodSync(draft, stats.mode);
    fs.renameSync(draft, target);
  } finally {
    fs.rmSync(draft, { force: true });
  }
}

/** Holds the lock that kubectl takes while it changes a file. */
export async function whileLocked<T>(path: string, work: () => T, timeoutMs = LOCK_WAIT_MS): Promise<T> {
  const lock = `${path}.lock`;
  fs.mkdirSync(dirname(lock), { recursive: true, mode: 0o700 });
  if (!(await pollUntil(() => tryToCreate(lock), { timeoutMs })))
    throw new Error(`another program holds ${lock}. If none is running, remove that file`);
  try {
    return work();
  } finally {
    fs.rmSync(lock, { force: true });
  }
}

function tryToCreate(path: string): boolean {
  try {
    fs.writeFileSync(path, '', { flag: 'wx', mode: 0o600 });
    return true;
  } catch (error) {
    if (hasCode(error, 'EEXIST')) return false;
    throw error;
  }
}

/** Unlike `realpath`, it also follows a link to a file that does not exist yet. */
function linkTarget(path: string): string {
  if (!fs.lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink()) return path;
  return linkTarget(resolve(fs.realpathSync(dirname(path)), fs.readlinkSync(path)));
}
