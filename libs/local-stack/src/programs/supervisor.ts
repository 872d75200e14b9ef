// Starts and restarts a process for each spec file in its group's folder. `down` stops this supervisor first, and
// then the processes, by their pid files.
import { watch } from 'node:fs';
import { join } from 'node:path';
import { readState } from '@ebbtide/files';
import { Supervisor, type DaemonSpec } from '@ebbtide/processes';
import { StackFolder, type Group } from '../folder';

const [path, group] = process.argv.slice(2) as [string, Group];
const folder = new StackFolder(path);
const supervisors = new Map<string, Supervisor>();

function takeNewSpecs(): void {
  for (const name of folder.processNames(group)) {
    const spec = supervisors.has(name)
      ? undefined
      : readState<DaemonSpec>(join(folder.specs(group), `${name}.json`));
    const report = (): void =>
      void process.stdout.write(`${new Date().toISOString()} ${name} exited, and is being restarted\n`);
    if (spec) supervisors.set(name, new Supervisor(folder.daemon(name), spec, report));
  }
}

// A failed write to the log, as on a full disk, must not crash the supervisor.
process.stdout.on('error', () => undefined);
// With a handler, SIGTERM is processed by the event loop, and so never between starting a process and writing its pid
// file.
process.on('SIGTERM', () => process.exit(0));
watch(folder.specs(group), takeNewSpecs);
takeNewSpecs();
