import type { Clock } from '@ebbtide/clock';
import { backoffMs } from '@ebbtide/concurrency';
import type { IdentityResolver, Stored } from '@ebbtide/market';
import type { Logger } from 'pino';
import type { RepoChanges } from './repo-changes';
import { TaskQueue, type Task } from './task-queue';

const RETRY_MS = { first: 1_000, longest: 60_000 };

export interface RepoParts {
  identities: IdentityResolver;
  changes: RepoChanges;
  collections: readonly string[];
  taskFor(record: Stored<unknown>): Task | undefined;
  log: Logger;
  clock: Clock;
}

/** Turns what one account writes into tasks. It has at most one read under way, however often it is asked to read. */
export class FollowedRepo {
  /** Undefined until the DID has been resolved. */
  pds: string | undefined;
  /** Every record up to this revision has been answered, so a restart resumes here. */
  answeredRev: string;
  private readRev: string;
  private readonly tasks: TaskQueue;
  private reading: Promise<void> | undefined;
  private isStale = true;
  private readAt = 0;
  private failures = 0;
  private notBefore = 0;

  constructor(
    readonly did: string,
    rev: string,
    private readonly parts: RepoParts,
  ) {
    this.answeredRev = this.readRev = rev;
    this.tasks = new TaskQueue(parts.log, parts.clock);
  }

  /** Notes that the repository may have changed since it was last read. */
  markStale(): void {
    this.isStale = true;
  }

  isDue(intervalMs: number): boolean {
    // The absolute value also covers a clock that was set back.
    const isOld = Math.abs(this.parts.clock.now() - this.readAt) >= intervalMs;
    return !this.reading && this.mayRead() && (this.isStale || isOld);
  }

  /** Reads now, or after the read that is under way, unless the last read failed too recently. Never rejects. */
  refresh(): Promise<void> {
    this.markStale();
    return (this.reading ??= this.readWhileStale().finally(() => (this.reading = undefined)));
  }

  add(task: Task): void {
    this.tasks.add(task);
  }

  runTasks(): void {
    this.tasks.runDue();
    if (this.tasks.isEmpty) this.answeredRev = this.readRev;
  }

  private mayRead(): boolean {
    return this.parts.clock.now() >= this.notBefore && !this.tasks.isFull;
  }

  private async readWhileStale(): Promise<void> {
    const { log, clock } = this.parts;
    while (this.isStale && this.mayRead()) {
      this.isStale = false;
      try {
        await this.read();
        this.failures = 0;
      } catch (error) {
        this.isStale = true;
        this.notBefore = clock.now() + backoffMs(++this.failures, RETRY_MS.first, RETRY_MS.longest);
        log.warn(
          { account: this.did, error: (error as Error).message },
          'Reading a repository failed and will be retried',
        );
      }
      this.runTasks();
    }
  }

  private async read(): Promise<void> {
    const { identities, changes, collections, clock } = this.parts;
    const { did, readRev: since, failures } = this;
    this.readAt = clock.now();
    const { pds } = await identities.resolve(did);
    this.pds = pds;
    let leftOut = 0;
    const rev = await changes.read({ did, pds, since, collections, failures }, (record) => {
      const task = this.parts.taskFor(record);
      if (task && !this.tasks.add(task)) leftOut++;
    });
    if (leftOut > 0) throw new Error(`${leftOut} of its records have to wait until others are answered.`);
    this.readRev = rev;
  }
}
