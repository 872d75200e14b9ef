import * as fs from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { run } from '@ebbtide/processes';

/** Programs that are not the system's look for their libraries in `../lib`. */
const PRIVATE_LIBRARIES = 'usr/local/lib';
/** Parts of the C library that `ldd` does not show, since only add-ons and guests' programs load them. */
const C_LIBRARY = [
  'libm.so.6',
  'libdl.so.2',
  'libpthread.so.0',
  'librt.so.1',
  'libresolv.so.2',
  'libutil.so.1',
];

/** What a layer holds, by path: a file of this machine, a text, a symbolic link, or an empty folder. */
export type Contents = Record<string, { from: string } | { text: string } | { link: string } | 'folder'>;

/** Programs, by their paths in the image, with every library that they load. */
export async function programs(paths: Record<string, string>): Promise<Contents> {
  const contents: Contents = {};
  for (const [path, from] of Object.entries(paths)) {
    contents[path] = { from };
    const listing = await run('ldd', [from]).catch((error: Error) => {
      if (error.message.includes('not a dynamic executable')) return '';
      throw error;
    });
    if (listing.includes('not found')) throw new Error(`${from} lacks a library:\n${listing}`);
    // `ldd` also prints this for a program that loads no library but still needs the dynamic loader.
    const loaded = listing.includes('statically linked') ? await run('ldd', ['/bin/sh']) : listing;
    const libraries = [...(loaded.match(/\/\S+(?= \(0x)/g) ?? [])];
    const libc = libraries.find((library) => basename(library) === 'libc.so.6');
    const beside = libc
      ? C_LIBRARY.map((name) => join(dirname(libc), name)).filter((file) => fs.existsSync(file))
      : [];
    for (const library of [...libraries, ...beside]) {
      const isSystems = /^(\/usr)?\/lib/.test(library);
      contents[isSystems ? library.slice(1) : `${PRIVATE_LIBRARIES}/${basename(library)}`] = {
        from: library,
      };
    }
  }
  return contents;
}

export function stage(root: string, contents: Contents): void {
  fs.mkdirSync(root, { recursive: true });
  for (const [path, entry] of Object.entries(contents)) {
    const target = join(root, path);
    fs.mkdirSync(entry === 'folder' ? target : dirname(target), { recursive: true });
    if (entry === 'folder') continue;
    if ('text' in entry) fs.writeFileSync(target, entry.text);
    else if ('link' in entry) fs.symlinkSync(entry.link, target);
    else fs.copyFileSync(entry.from, target, fs.constants.COPYFILE_FICLONE);
  }
}
