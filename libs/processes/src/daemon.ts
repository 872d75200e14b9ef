import { spawn, type ChildProcess, type StdioOptions } from 'node:child_process';
import * as fs from 'node:fs';
import { dirname } from 'node:path';
import { pollUntil } from '@ebbtide/concurrency';
import { readIfPresent, writeAtomically } from '@ebbtide/files';
import { identityOf, signalIfRunning, withSafeKill } from './signals';

export interface DaemonSpec {
  program: string;
  args: string[];
  /** The whole environment. Nothing is inherited. */
  env: Record<string, string>;
  log: string;
  /** The default is `/`. */
  cwd?: string;
}

const LOG_LIMIT_BYTES = 32 * 2 ** 20;

/**
 * A process that outlives its parent, and is tracked by a pid file. The file also holds the boot id and the start time,
 * so a pid that the kernel has reused is never mistaken for ours.
 */
export class Daemon {
  constructor(readonly pidFile: string) {}

  /** With `piped`, the child's standard input and output are pipes, and only its errors go to the log. */
  start({ program, args, env, log, cwd = '/' }: DaemonSpec, piped = false): ChildProcess {
    fs.mkdirSync(dirname(log), { recursive: true });
    if ((fs.statSync(log, { throwIfNoEntry: false })?.size ?? 0) > LOG_LIMIT_BYTES)
      fs.renameSync(log, `${log}.1`);
    const output = fs.openSync(log, 'a');
    const stdio: StdioOptions = piped ? ['pipe', 'pipe', output] : ['ignore', output, output];
    const child = withSafeKill(spawn(program, args, { env, cwd, detached: true, stdio }));
    fs.closeSync(output);
    child.on('error', (error) => appendIfPossible(log, `Can't start ${program}: ${error.message}\n`));
    child.unref();
    try {
      if (child.pid !== undefined) this.record(child.pid);
    } catch (error) {
      // Without a pid file, nothing could find the process again to stop it.
      child.kill('SIGKILL');
      throw error;
    }
    return child;
  }

  record(pid: number): void {
    writeAtomically(this.pidFile, `${pid} ${identityOf(pid) ?? ''}\n`, 0o644);
  }

  /** Undefined if the process is not running. */
  pid(): number | undefined {
    const [pid, identity] = readIfPresent(this.pidFile)?.trim().split(' ') ?? [];
    return pid && identity && identityOf(Number(pid)) === identity ? Number(pid) : undefined;
  }

  /** Whether the process was started, and is no longer running. */
  hasEnded(): boolean {
    return fs.existsSync(this.pidFile) && this.pid() === undefined;
  }

  /** Sends SIGTERM, and SIGKILL after the grace period. */
  async stop(graceMs: number): Promise<void> {
    const ended =
      (graceMs > 0 && (await this.signal('SIGTERM', graceMs))) || (await this.signal('SIGKILL', 20_000));
    if (!ended)
      throw new Error(`Process ${this.pid() ?? 'unknown'} of ${this.pidFile} did not exit after SIGKILL.`);
    fs.rmSync(this.pidFile, { force: true });
  }

  private signal(signal: NodeJS.Signals, timeoutMs: number): Promise<boolean> {
    const pid = this.pid();
    if (pid !== undefined) signalIfRunning(pid, signal);
    return pollUntil(() => this.pid() === undefined, { timeoutMs });
  }
}

function appendIfPossible(log: string, line: string): void {
  try {
    fs.appendFileSync(log, line);
  } catch {
    // The disk may be full. The child's `close` event also reports the failure.
  }
}

/** The arguments of each process of this user, by pid. */
export function commandLines(): Map<number, string[]> {
  const isOurs = (pid: string): boolean =>
    /^\d+$/.test(pid) && fs.statSync(`/proc/${pid}`, { throwIfNoEntry: false })?.uid === process.getuid?.();
  const pids = fs.readdirSync('/proc').filter(isOurs);
  return new Map(pids.map((pid) => [Number(pid), readIfPresent(`/proc/${pid}/cmdline`)?.split('\0') ?? []]));
}
