import type { Clock } from '@ebbtide/clock';
import { backoffMs } from '@ebbtide/concurrency';
import type { Logger } from 'pino';

/** The bidder's answer to one record. It is safe to repeat. */
export interface Task {
  /** The record's URI and CID. */
  id: string;
  /** After `later` it runs again within a second, and after a failure with back-off. */
  run(): Promise<'done' | 'later'>;
}

interface Entry {
  task: Task;
  failures: number;
  notBefore: number;
}

const CONCURRENT_TASKS = 8;
const MAX_TASKS = 2_000;
const RETRY_MS = { later: 500, first: 1_000, longest: 60_000 };

/** The unfinished tasks of one account. Each account has its own, so that a slow PDS delays no other account. */
export class TaskQueue {
  private readonly entries = new Map<string, Entry>();
  private readonly running = new Set<Entry>();

  constructor(
    private readonly log: Logger,
    private readonly clock: Clock,
  ) {}

  get isEmpty(): boolean {
    return this.entries.size === 0;
  }

  get isFull(): boolean {
    return this.entries.size >= MAX_TASKS;
  }

  /** Returns false if there is no room for the task. */
  add(task: Task): boolean {
    if (this.entries.has(task.id)) return true;
    if (this.isFull) return false;
    this.entries.set(task.id, { task, failures: 0, notBefore: 0 });
    return true;
  }

  runDue(): void {
    const now = this.clock.now();
    for (const entry of this.entries.values()) {
      if (this.running.size >= CONCURRENT_TASKS) return;
      if (entry.notBefore <= now && !this.running.has(entry)) void this.run(entry);
    }
  }

  private async run(entry: Entry): Promise<void> {
    const { task } = entry;
    this.running.add(entry);
    try {
      if ((await task.run()) === 'done') this.entries.delete(task.id);
      else entry.notBefore = this.clock.now() + RETRY_MS.later;
    } catch (error) {
      entry.notBefore = this.clock.now() + backoffMs(++entry.failures, RETRY_MS.first, RETRY_MS.longest);
      this.log.warn(
        { record: task.id, error: (error as Error).message },
        'Answering a record failed and will be retried',
      );
    }
    this.running.delete(entry);
    this.runDue();
  }
}
