import { pollUntil } from '@ebbtide/concurrency';
import type { Daemon, DaemonSpec } from './daemon';
import { exitOf, keepRunning } from './restart-loop';

const BACKOFF = { firstMs: 100, capMs: 10_000 };
/** Only a parent is notified of an exit, so an adopted process is polled. */
const ADOPTED_POLL = { intervalMs: 1_000, timeoutMs: Infinity };

/** Keeps a daemon running: adopts it if it runs already, and restarts it with back-off when it ends. */
export class Supervisor {
  private readonly stopping = new AbortController();

  /** `how` completes a sentence that starts with the program's name. */
  constructor(
    private readonly daemon: Daemon,
    spec: DaemonSpec,
    onExit: (how: string) => void,
  ) {
    const run = (): Promise<string> =>
      this.startOrAdopt(spec).catch((error: Error) => `could not be started (${error.message})`);
    void keepRunning(run, onExit, BACKOFF, this.stopping.signal);
  }

  stop(graceMs: number): Promise<void> {
    this.stopping.abort();
    return this.daemon.stop(graceMs);
  }

  private async startOrAdopt(spec: DaemonSpec): Promise<string> {
    if (this.daemon.pid() === undefined) return exitOf(this.daemon.start(spec));
    await pollUntil(() => this.daemon.pid() === undefined, { ...ADOPTED_POLL, signal: this.stopping.signal });
    return 'ended';
  }
}
