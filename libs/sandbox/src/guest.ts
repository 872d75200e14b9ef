import type { ChildProcess } from 'node:child_process';
import { lastLines } from '@ebbtide/files';
import { SYSTEM_PATH } from './spec';

export interface RunningGuest {
  id: string;
  pid: number;
  address: string;
  cpus: number;
  memoryMiB: number;
  startedAt: string;
  notes: Record<string, string>;
}

/** A guest of any kind. All of its state is in its folder, so it outlives the process that booted it. */
export interface Guest {
  /** Undefined unless its process is running. */
  running(): RunningGuest | undefined;
  /** The last lines that it printed. */
  console(): string;
  /** Ends it at once, and removes all that it had. Safe to repeat. */
  end(): Promise<void>;
}

export const GUEST_ENV = { PATH: SYSTEM_PATH, HOME: '/root' };

/** Resolves to the pid, at the child's first output. */
export function started(child: ChildProcess, what: string, log: string): Promise<number> {
  return new Promise((resolve, reject) => {
    child.stdout?.once('data', () => resolve(Number(child.pid)));
    child.once('close', () => reject(new Error(`${what} did not start: ${lastLines(log, 10)}`)));
  });
}
