import type { ServerResponse } from 'node:http';
import { EbbtideError } from '@ebbtide/sdk';
import type { AccountAccess } from '../accounts/access';
import type { Person } from '../accounts/tokens';
import { Groups } from '../groups';

const KEEP_ALIVE_MS = 15_000;
const MAX_SUBSCRIBERS = 100;
/** A client is disconnected when this many bytes are buffered for it, not counting the initial state. */
const BACKLOG_LIMIT_BYTES = 2 ** 22;

/** Rewrites a change for one client, or returns undefined to withhold it. */
type Filter<Change> = (change: Change) => Change | undefined;

/** Open NDJSON responses, grouped by what they watch. Each is closed when its client loses access. */
export class Subscribers<Change extends object> {
  private readonly groups = new Groups<{
    response: ServerResponse;
    person: Person;
    limit: number;
    filter: Filter<Change>;
  }>();

  constructor(
    private readonly access: AccountAccess,
    /** What a group watches, for error messages. */
    private readonly subject: string,
  ) {
    access.onChange(() => {
      for (const { response, person } of this.groups.keys().flatMap((key) => this.groups.of(key)))
        if (!access.hasAccess(person)) response.destroy();
    });
  }

  has(key: string): boolean {
    return this.groups.count(key) > 0;
  }

  /** Throws before it calls `takeOver`, so that Nest can still send the error. */
  add(
    key: string,
    person: Person,
    takeOver: () => ServerResponse,
    first: Change[],
    filter: Filter<Change> = (change) => change,
  ): void {
    if (this.groups.count(key) >= MAX_SUBSCRIBERS)
      throw new EbbtideError(
        'too-many',
        `At most ${MAX_SUBSCRIBERS} clients may watch ${this.subject} at once.`,
      );
    const response = takeOver();
    if (response.destroyed) return;
    const start = first.map((change) => lineOf(filter(change))).join('');
    const remove = this.groups.add(key, {
      response,
      person,
      limit: BACKLOG_LIMIT_BYTES + start.length,
      filter,
    });
    const keepAlive = setInterval(() => {
      if (!this.access.hasAccess(person)) response.destroy();
      else if (!response.writableEnded) response.write('\n');
    }, KEEP_ALIVE_MS);
    response.once('close', remove).once('close', () => clearInterval(keepAlive));
    response
      .writeHead(200, { 'content-type': 'application/x-ndjson', 'cache-control': 'no-store' })
      .write(start);
  }

  send(key: string, change: Change, last?: 'last'): void {
    for (const { response, limit, filter } of this.groups.of(key)) {
      if (response.writableEnded) continue;
      response.write(lineOf(filter(change)));
      if (last) response.end();
      else if (response.writableLength > limit) response.destroy();
    }
  }

  disconnect(key: string, which: (person: Person) => boolean = () => true): void {
    for (const { response, person } of this.groups.of(key)) if (which(person)) response.destroy();
  }
}

function lineOf(change: object | undefined): string {
  return change ? `${JSON.stringify(change)}\n` : '';
}
