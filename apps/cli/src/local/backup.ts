import { encrypt } from '@ebbtide/backup';
import { archiveOf, restoreStack, StackFolder } from '@ebbtide/local-stack';
import { shellQuote } from '@ebbtide/processes';
import { readBackup, writeBackup, type KeyOptions } from '../backup-files';
import { progress, withProgress } from '../output';
import type { DirOptions } from './actions';

export async function runBackup(flags: DirOptions & KeyOptions & { output: string }): Promise<void> {
  const folder = new StackFolder(flags.dir);
  await withProgress(
    'Backing up the stack',
    writeBackup('installation', flags.output, flags, (recipient, signal) =>
      encrypt(archiveOf(folder, signal), recipient),
    ),
  );
  progress(`The stack in ${folder.path} is backed up in ${flags.output}.`);
}

export async function runRestore(flags: DirOptions & KeyOptions & { file: string }): Promise<void> {
  const folder = new StackFolder(flags.dir);
  await withProgress(
    'Restoring the stack',
    readBackup('installation', flags.file, flags, (archive) => restoreStack(folder, archive)),
  );
  progress(`The stack is restored. \`ebb local up --dir ${shellQuote(folder.path)}\` starts it.`);
}
