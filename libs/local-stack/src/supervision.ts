import { join } from 'node:path';
import { pollUntil } from '@ebbtide/concurrency';
import { lastLines, writeState } from '@ebbtide/files';
import { isListening } from '@ebbtide/sockets';
import { builtProgram, type Group, type StackFolder } from './folder';
import { LOOPBACK } from './network';
import type { StackProcess } from './processes';

const START_LIMIT_MS = 120_000;

export function startSupervisor(folder: StackFolder, group: Group): void {
  const args = [builtProgram('local-stack', 'supervisor'), folder.path, group];
  folder
    .supervisor(group)
    .start({ program: process.execPath, args, env: {}, log: folder.log(`${group}-supervisor`) });
}

/** Waits until the user's supervisor has ended or been replaced, or until the signal aborts. */
export async function untilSupervisorEnds(folder: StackFolder, signal: AbortSignal): Promise<void> {
  const pid = folder.supervisor('user').pid();
  const isOver = (): boolean => signal.aborted || folder.supervisor('user').pid() !== pid;
  await pollUntil(isOver, { timeoutMs: Infinity, intervalMs: 200 });
}

/** Passes a process to a supervisor, and waits until it is up. If it exits first, the error has the end of its log. */
export async function launch(
  folder: StackFolder,
  group: Group,
  { name, port, spec }: StackProcess,
  signal: AbortSignal,
  isReady = (): Promise<boolean> => isListening({ host: LOOPBACK, port }),
): Promise<void> {
  signal.throwIfAborted();
  writeState(join(folder.specs(group), `${name}.json`), spec);
  const daemon = folder.daemon(name);
  const failure = (what: string, log: string): Error =>
    new Error(`${what}. The end of ${log}:\n${lastLines(log, 8)}`);
  const up = await pollUntil(
    () => {
      if (folder.supervisor(group).pid() === undefined)
        throw failure('The supervisor ended', folder.log(`${group}-supervisor`));
      if (daemon.hasEnded()) throw failure(`${name} exited during start-up`, spec.log);
      return isReady();
    },
    { timeoutMs: START_LIMIT_MS, intervalMs: 40, signal },
  );
  if (!up) throw failure(`${name} did not come up in ${START_LIMIT_MS / 1_000}s`, spec.log);
}
