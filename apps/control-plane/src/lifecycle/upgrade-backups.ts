import { within } from '@ebbtide/concurrency';
import { messageOf } from '@ebbtide/sdk';
import type { Findings } from './observed';

/** How long a reconcile waits for the backup. If it ends by then, a stopped cluster need not start at the old version. */
const WAIT_MS = 10_000;

type State = NonNullable<Findings['backup']>;

interface UpgradeBackup {
  state: State;
  discarded?: true;
}

/** Runs pre-upgrade backups in the background, outside the reconcile, since a backup with volumes can take hours. */
export class UpgradeBackups {
  private readonly backups = new Map<string, UpgradeBackup>();

  constructor(
    private readonly onSettled: (clusterId: string) => void,
    private readonly waitMs = WAIT_MS,
  ) {}

  /** Starts the cluster's backup unless it has one, and returns its state. */
  async ensure(clusterId: string, take: () => Promise<string>): Promise<State> {
    const known = this.backups.get(clusterId);
    if (known) return known.state;
    const backup: UpgradeBackup = { state: 'running' };
    const settle = (state: State): void => {
      backup.state = state;
      if (backup.discarded) this.backups.delete(clusterId);
      this.onSettled(clusterId);
    };
    const settled = take().then(
      (name) => settle({ name }),
      (error: unknown) => settle({ error: messageOf(error) }),
    );
    this.backups.set(clusterId, backup);
    await within(this.waitMs, settled);
    return backup.state;
  }

  /** Ensures that no upgrade uses this backup. If it is still running, the next backup starts only after it ends. */
  discard(clusterId: string): void {
    const backup = this.backups.get(clusterId);
    if (backup?.state === 'running') backup.discarded = true;
    else this.backups.delete(clusterId);
  }
}
