// Copies a folder while programs are using it. The copy gets the owner of the destination's parent folder.
import * as fs from 'node:fs';
import { dirname, join } from 'node:path';
import { backup, DatabaseSync } from 'node:sqlite';
import { hasCode, listFolder } from '@ebbtide/files';

/** Skips the state of running processes, and SQLite's journals, whose content the database backup includes. */
const LEFT_OUT = /^(guests|lock)$|\.sqlite-(wal|shm|journal)$/;
const ALL_PAGES = 2 ** 31 - 1;

const [from = '', to = ''] = process.argv.slice(2);
const owner = fs.statSync(dirname(to));

async function copy(source: string, target: string): Promise<void> {
  const stats = fs.lstatSync(source);
  if (stats.isDirectory()) fs.mkdirSync(target, { mode: 0o700 });
  else if (!stats.isFile()) return;
  else if (source.endsWith('.sqlite')) {
    using database = new DatabaseSync(source, { readOnly: true, timeout: 10_000 });
    await backup(database, target, { rate: ALL_PAGES });
  } else fs.copyFileSync(source, target);
  fs.lchownSync(target, owner.uid, owner.gid);
  if (stats.isFile()) return;
  for (const name of listFolder(source).filter((each) => !LEFT_OUT.test(each))) {
    // A contract's file may be deleted during the copy.
    await copy(join(source, name), join(target, name)).catch((error: unknown) => {
      if (!hasCode(error, 'ENOENT')) throw error;
    });
  }
}

await copy(from, to).catch((error: Error) => {
  process.stderr.write(`${error.message}\n`);
  process.exit(1);
});
