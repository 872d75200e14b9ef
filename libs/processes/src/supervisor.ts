import { backoffMs } from '@ebbtide/concurrency';
import type { Daemon, DaemonSpec } from './daemon';

/** A process that stayed up this long is restarted at once the next time it ends. */
const STEADY_MS = 10_000;
/** Only a parent is notified of an exit, so an adopted process is polled. */
const ADOPTED_CHECK_MS = 1_000;

/** Keeps a daemon running: adopts it if it runs already, and restarts it with back-off when it ends. */
export class Supervisor {
  private failures = 0;
  private timer: NodeJS.Timeout | undefined;
  private stopped = false;

  constructor(
    private readonly daemon: Daemon,
    private readonly spec: DaemonSpec,
    /** `how` completes a sentence that starts with the program's name. */
    private readonly onExit: (how: string) => void = () => undefined,
  ) {
    if (daemon.pid() === undefined) this.launch();
    else this.watchAdopted();
  }

  async stop(graceMs: number): Promise<void> {
    this.stopped = true;
    clearTimeout(this.timer);
    await this.daemon.stop(graceMs);
  }

  private launch(): void {
    const startedAt = Date.now();
    const onClose = (code: number | null, signal: string | null): void =>
      this.ended(
        Date.now() - startedAt,
        signal ? `was killed by ${signal}` : `ended with status ${code ?? 'unknown'}`,
      );
    try {
      // `close` also follows a failure to start, which `exit` does not.
      this.daemon.start(this.spec).once('close', onClose);
    } catch (error) {
      // For example, the disk is full. Report it on a timer, since the caller may still be in our constructor.
      this.timer = setTimeout(() => this.ended(0, `could not be started (${(error as Error).message})`));
    }
  }

  private watchAdopted(): void {
    const check = (): void =>
      this.daemon.pid() === undefined ? this.ended(Infinity, 'ended') : this.watchAdopted();
    this.timer = setTimeout(check, ADOPTED_CHECK_MS);
  }

  private ended(uptimeMs: number, how: string): void {
    if (this.stopped) return;
    this.failures = uptimeMs > STEADY_MS ? 1 : this.failures + 1;
    this.timer = setTimeout(() => this.launch(), backoffMs(this.failures, 100, 10_000));
    this.onExit(how);
  }
}
