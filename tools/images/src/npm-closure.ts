import * as fs from 'node:fs';
import { dirname, join, relative } from 'node:path';
import type { Contents } from './stage';

/** Files that are left out: documentation, types, sources and compiler output. Licence files are kept. */
const UNUSED =
  /(?<!licen[cs]e)\.(md|map|[cm]?ts|tsx|tsbuildinfo)$|^better-sqlite3\/(deps|src|build\/(?!Release\/better_sqlite3\.node$))/i;

interface Manifest {
  dependencies?: object;
  optionalDependencies?: object;
  peerDependencies?: object;
}

/** The installed files of packages and all that they depend on, under `<prefix>/node_modules`. */
export function npmClosure(root: string, names: string[], prefix: string): Contents {
  const folders = new Set<string>();
  const add = (name: string, from: string): void => {
    const folder = join(from, 'node_modules', name);
    // A dependency that is not installed is optional, or for another platform.
    if (!fs.existsSync(folder)) return from === root ? undefined : add(name, dirname(from));
    if (folders.has(folder) || name.startsWith('@types/') || name === 'typescript') return;
    folders.add(folder);
    const manifest = JSON.parse(fs.readFileSync(join(folder, 'package.json'), 'utf8')) as Manifest;
    const { dependencies, optionalDependencies, peerDependencies } = manifest;
    for (const next of Object.keys({ ...dependencies, ...optionalDependencies, ...peerDependencies }))
      add(next, folder);
  };
  for (const name of names) add(name, root);

  const contents: Contents = {};
  for (const folder of folders)
    for (const entry of fs.readdirSync(folder, { recursive: true, withFileTypes: true })) {
      const from = join(entry.parentPath, entry.name);
      if (!entry.isFile() || relative(folder, from).startsWith('node_modules/')) continue;
      if (!UNUSED.test(from.split('node_modules/').at(-1) ?? ''))
        contents[join(prefix, relative(root, from))] = { from };
    }
  return contents;
}
