// Keeps running every process for which a spec appears in its group's folder. `down` ends it first, and
// then the processes, by their pid files.
import { watch } from 'node:fs';
import { join } from 'node:path';
import { readState } from '@ebbtide/files';
import { Supervisor, type DaemonSpec } from '@ebbtide/processes';
import { StackFolder, type Group } from '../folder';

const [path, group] = process.argv.slice(2) as [string, Group];
const folder = new StackFolder(path);
const keepers = new Map<string, Supervisor>();

function takeNewSpecs(): void {
  for (const name of folder.processNames(group)) {
    const spec = keepers.has(name)
      ? undefined
      : readState<DaemonSpec>(join(folder.specs(group), `${name}.json`));
    const report = (): void =>
      void process.stdout.write(`${new Date().toISOString()} ${name} ended, and is started again\n`);
    if (spec) keepers.set(name, new Supervisor(folder.daemon(name), spec, report));
  }
}

// A log line that a full disk refuses must not end the one who starts everything again.
process.stdout.on('error', () => undefined);
// A handler runs between two steps, so never between a start and the writing of its pid file.
process.on('SIGTERM', () => process.exit(0));
watch(folder.specs(group), takeNewSpecs);
takeNewSpecs();
