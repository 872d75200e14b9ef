import { messageOf } from '@ebbtide/sdk';
import { checkWritable, readConfigFile, whileLocked, writeConfigFile, type ConfigFile } from './config-file';
import { hasEntry, nameFor, withAccess, type Access } from './entries';

const CURRENT = 'current-context';

export interface Merged {
  file: string;
  context: string;
  /** Whether kubectl uses this context unless it is told another. */
  current: boolean;
  /** Whether the file's mode lets other users read the token. */
  exposed: boolean;
}

/** Adds or updates a cluster, a user and a context in the kubeconfig that these files form. It writes at most one file. */
export async function merge(paths: string[], access: Access, lockWaitMs?: number): Promise<Merged> {
  const { path } = placeOf(readAll(paths), access).file;
  const write = (): Merged => {
    const files = readAll(paths);
    const { file, name } = placeOf(files, access);
    if (file.path !== path) throw new Error('another program changed the files meanwhile');
    const current = files.map(({ config }) => config.value[CURRENT]).find(Boolean);
    let config = withAccess(file.config, name, access);
    if (!current) config = config.set([], CURRENT, name);
    checkWritable(file);
    if (config.text !== file.config.text) writeConfigFile(file, config.text);
    const exposed = ((file.stats?.mode ?? 0) & 0o044) !== 0;
    return { file: path, context: name, current: (current ?? name) === name, exposed };
  };
  return whileLocked(path, write, lockWaitMs).catch((error: unknown) => {
    throw refusal(path, error);
  });
}

/** As kubectl chooses: the file that has the entry, or else the first that exists, or else the last. */
function placeOf(files: ConfigFile[], access: Access): { file: ConfigFile; name: string } {
  const configs = files.map(({ config }) => config);
  const name = nameFor(configs, access);
  const file =
    files.find(({ config }) => hasEntry(config, name)) ?? files.find(({ stats }) => stats) ?? files.at(-1);
  if (!file) throw new Error('KUBECONFIG must name a file.');
  return { file, name };
}

/** Throws if one of kubectl's files can't be read. */
export function readAll(paths: string[]): ConfigFile[] {
  return paths.map((path) => {
    try {
      return readConfigFile(path);
    } catch (error) {
      throw refusal(path, error);
    }
  });
}

function refusal(path: string, cause: unknown): Error {
  return new Error(`Can't merge into ${path}: ${messageOf(cause)}. No file was changed.`, { cause });
}
