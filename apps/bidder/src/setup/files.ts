import { lstatSync, readFileSync } from 'node:fs';
import { writeDurably } from '@ebbtide/files';
import type { Terminal } from './terminal';

export interface PlannedFile {
  path: string;
  content: string;
  mode: number;
}

/** Writes the files. If one exists with other content, none is written without `overwrite` or the person's consent. */
export async function writeFiles(
  files: PlannedFile[],
  overwrite: boolean,
  terminal: Terminal | undefined,
): Promise<string[]> {
  const states = files.map((file) => explainingFailure(file.path, () => stateOf(file)));
  const differing = files.filter((_, index) => states[index] === 'Replaced').map(({ path }) => path);
  if (differing.length > 0 && !overwrite) {
    const problem = `These files exist with other content: ${differing.join(', ')}.`;
    if (!/^y(es)?$/i.test((await terminal?.ask(`${problem} Replace them? [y/N] `)) ?? ''))
      throw new Error(`${problem} Nothing was written. --overwrite replaces them.`);
  }
  // A file with the same content is written too, which corrects its mode and its owner.
  for (const { path, content, mode } of files)
    explainingFailure(path, () => writeDurably(path, content, mode));
  return files.map(({ path }, index) => `${states[index] ?? ''} ${path}`);
}

function stateOf({ path, content }: PlannedFile): 'Wrote' | 'Kept' | 'Replaced' {
  const stats = lstatSync(path, { throwIfNoEntry: false });
  if (!stats) return 'Wrote';
  if (!stats.isFile()) throw new Error('it exists, and is not a regular file');
  const isSame = stats.size === Buffer.byteLength(content) && readFileSync(path, 'utf8') === content;
  return isSame ? 'Kept' : 'Replaced';
}

function explainingFailure<T>(path: string, work: () => T): T {
  try {
    return work();
  } catch (cause) {
    const { code, message } = cause as NodeJS.ErrnoException;
    const reason = code === 'EACCES' ? 'permission denied. Run setup with sudo' : message;
    throw new Error(`Can't write ${path}: ${reason}.`, { cause });
  }
}
