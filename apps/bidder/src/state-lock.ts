import { spawnSync } from 'node:child_process';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { pollUntil } from '@ebbtide/concurrency';
import { signalIfRunning } from '@ebbtide/processes';

const GRACE_MS = 20_000;

/** Allows only one process to use a state folder. The kernel releases the lock however that process ends. */
export class StateLock {
  private readonly file: string;
  private readonly descriptor: number;

  constructor(private readonly stateDir: string) {
    fs.mkdirSync(stateDir, { recursive: true });
    this.file = join(stateDir, 'lock');
    this.descriptor = fs.openSync(this.file, 'a', 0o600);
  }

  take(): void {
    if (this.tryTake()) return;
    const pid = this.holder();
    const which = pid === undefined ? 'whose process is not visible from here' : `process ${pid}`;
    throw new Error(`Another bidder, ${which}, uses ${this.stateDir}.`);
  }

  /** Sends SIGTERM to the bidder that holds the lock, and then takes the lock. */
  async takeOver(): Promise<void> {
    if (this.tryTake()) return;
    const pid = this.holder();
    if (pid !== undefined) signalIfRunning(pid, 'SIGTERM');
    await pollUntil(() => this.tryTake(), { timeoutMs: GRACE_MS, intervalMs: 100 });
    this.take();
  }

  /**
   * The number in the file may be of an earlier holder, or of another pid namespace, so it counts only if that process
   * has the file open.
   */
  private holder(): number | undefined {
    const pid = Number(fs.readFileSync(this.file, 'utf8'));
    if (pid === process.pid) return undefined;
    const lock = fs.fstatSync(this.descriptor);
    const isLock = (path: string): boolean => {
      try {
        const { dev, ino } = fs.statSync(path);
        return dev === lock.dev && ino === lock.ino;
      } catch {
        // The descriptor was closed meanwhile, or is not ours to see.
        return false;
      }
    };
    return fs.globSync(`/proc/${pid}/fd/*`).some(isLock) ? pid : undefined;
  }

  /** Node has no flock call, so this runs `flock`. The lock belongs to our open file, and stays after `flock` exits. */
  private tryTake(): boolean {
    const { status, error } = spawnSync('flock', ['--nonblock', '3'], {
      stdio: ['ignore', 'ignore', 'inherit', this.descriptor],
    });
    if (error) throw new Error(`Can't run flock, of the package util-linux: ${error.message}`);
    if (status !== 0) return false;
    fs.writeFileSync(this.file, String(process.pid));
    return true;
  }
}
