import type { ChildProcess } from 'node:child_process';
import * as fs from 'node:fs';
import { hasCode, readIfPresent } from '@ebbtide/files';

/** It signals one process only. The kernel would take 0 and negative numbers for process groups, and -1 for everyone. */
export function signalIfRunning(pid: number, signal: NodeJS.Signals): void {
  if (!Number.isInteger(pid) || pid < 1) throw new Error(`${signal} is not sent to ${pid}, which is no pid.`);
  try {
    process.kill(pid, signal);
  } catch (error) {
    if (!hasCode(error, 'ESRCH')) throw error;
  }
}

/**
 * Use this on a new child that may be killed or aborted before the next tick. If the program could not be started,
 * Node's `kill` until then signals whatever number is in an uninitialised field, which may be any pid, or 0 or -1.
 */
export function withSafeKill<Child extends ChildProcess>(child: Child): Child {
  if (child.pid === undefined) child.kill = () => false;
  return child;
}

/**
 * For a child that was started `detached`. Returns a function that kills its whole process group, and calls that itself
 * when the child exits. After that it does nothing, because the kernel may give the group's id to another.
 */
export function groupKillerOf(child: ChildProcess): () => void {
  let group = child.pid;
  const kill = (): void => {
    try {
      if (group !== undefined) process.kill(-group, 'SIGKILL');
    } catch (error) {
      if (!hasCode(error, 'ESRCH')) throw error;
    }
    group = undefined;
  };
  child.once('exit', kill);
  return kill;
}

/** A running process that is not our child. Once it has ended, the kernel may give its pid to another. */
export class PinnedProcess {
  private readonly identity: string | undefined;

  constructor(private readonly number: number) {
    this.identity = identityOf(number);
  }

  isRunning(): boolean {
    return this.identity !== undefined && identityOf(this.number) === this.identity;
  }

  /** Throws if the process has ended. */
  pid(): number {
    if (!this.isRunning()) throw new Error(`Process ${this.number} has ended.`);
    return this.number;
  }

  signal(signal: NodeJS.Signals): void {
    if (this.isRunning()) signalIfRunning(this.number, signal);
  }
}

/** The boot id and the start time, which tell a process from others with its pid. Undefined if it is not running. */
export function identityOf(pid: number): string | undefined {
  const stat = readIfPresent(`/proc/${pid}/stat`);
  // The program's name comes before these fields, and may hold spaces and brackets.
  const fields = stat?.slice(stat.lastIndexOf(')') + 2).split(' ');
  const [state, threads, startTime] = [fields?.[0], fields?.[17], fields?.[19]];
  // A main thread shows as a zombie while other threads are still exiting, and they hold the ports and locks.
  if (startTime === undefined || (state === 'Z' && Number(threads) <= 1)) return undefined;
  return `${fs.readFileSync('/proc/sys/kernel/random/boot_id', 'utf8').trim()}/${startTime}`;
}
