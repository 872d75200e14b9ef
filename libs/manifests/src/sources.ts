import { createReadStream, opendirSync, realpathSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { getSystemErrorMessage } from 'node:util';
import { decodeText } from '@ebbtide/files';
import { Budget } from './limits';

export interface Source {
  name: string;
  text: string;
}

const MANIFEST = /\.(ya?ml|json)$/i;

/** The text of files, of the manifests under folders, and of standard input for `-`, in the order given. */
export async function readSources(
  paths: readonly string[],
  input: () => AsyncIterable<Buffer>,
): Promise<Source[]> {
  const budget = new Budget();
  const sources: Source[] = [];
  const read = async (name: string, open: typeof input): Promise<void> => {
    budget.spend('files', 1, () => name);
    const chunks: Buffer[] = [];
    // A pipe or a device does not report its size.
    for await (const chunk of open()) {
      budget.spend('bytes', chunk.length, () => name);
      chunks.push(chunk);
    }
    sources.push({ name, text: decodeText(Buffer.concat(chunks)) });
  };
  for (const [index, path] of paths.entries()) {
    try {
      if (path === '-') {
        if (paths.indexOf('-') === index) await read('standard input', input);
        continue;
      }
      const files = statSync(path).isDirectory() ? [...filesUnder(path, new Set(), budget)] : [path];
      if (files.length === 0) throw new Error(`${path}: this folder has no .yaml, .yml or .json file.`);
      for (const file of files) await read(file, () => createReadStream(file));
    } catch (cause) {
      const { errno, path: failed = path } = cause as NodeJS.ErrnoException;
      if (errno === undefined) throw cause;
      throw new Error(`${failed} can't be read: ${getSystemErrorMessage(errno)}.`, { cause });
    }
  }
  return sources;
}

/** Links are followed, and each folder is entered once, so that a loop ends. */
function* filesUnder(folder: string, entered: Set<string>, budget: Budget): Generator<string> {
  const real = realpathSync(folder);
  if (entered.has(real)) return;
  entered.add(real);
  for (const name of namesIn(folder, budget)) {
    const path = join(folder, name);
    if (isFolder(path)) yield* filesUnder(path, entered, budget);
    else if (MANIFEST.test(name) && statSync(path).isFile()) yield path;
  }
}

function namesIn(folder: string, budget: Budget): string[] {
  const names: string[] = [];
  using entries = opendirSync(folder);
  for (let entry; (entry = entries.readSync());) {
    budget.spend('entries', 1, () => folder);
    if (!entry.name.startsWith('.')) names.push(entry.name);
  }
  return names.sort();
}

/** A broken symbolic link is an error only if it is named like a manifest. */
function isFolder(path: string): boolean {
  try {
    return statSync(path).isDirectory();
  } catch {
    return false;
  }
}
