import { within } from '@ebbtide/concurrency';
import type { Backend } from '@ebbtide/sdk';
import { LRUCache } from 'lru-cache';
import { inOrder, keyOfBackend } from './backend-order';

const MAX_TRIES = 4;
/** After this long the next backend is tried. The last backend has no such timeout. */
const DIAL_TIMEOUT_MS = 2_000;
const FAILURE_MEMORY_MS = 10_000;
/** However many clients are held, a backend that has failed is tried by them again only after this long. */
const RETRY_PAUSE_MS = 200;

export interface Choice<T> {
  /** It is called again for each try, since the pods may change. */
  backends(): readonly Backend[];
  /** The client's address, if it must always reach the same backend. */
  stickTo: string | undefined;
  /** Whether this client has tried before. */
  isRetry: boolean;
  connect(backend: Backend): Promise<T>;
  /** Disposes of a connection that was made too late. */
  discard(late: T): void;
}

/** Spreads connections over the pods of one Service port, and avoids those that have just failed. */
export class BackendChooser {
  private readonly failedAt = new LRUCache<string, number>({ max: 64, ttl: FAILURE_MEMORY_MS });
  private turn = 0;

  /** Resolves to undefined if no backend accepted a connection. */
  async connect<T>(choice: Choice<T>): Promise<T | undefined> {
    const by = choice.stickTo ? { client: choice.stickTo } : { turn: this.turn++ };
    const tried = new Set<string>();
    const mayTry = (key: string): boolean =>
      !tried.has(key) &&
      !(choice.isRetry && performance.now() - (this.failedAt.get(key) ?? -Infinity) < RETRY_PAUSE_MS);
    while (tried.size < MAX_TRIES) {
      const untried = choice.backends().filter((each) => mayTry(keyOfBackend(each)));
      const [backend, next] = inOrder(untried, by, (each) => this.failedAt.has(keyOfBackend(each)));
      if (!backend) break;
      tried.add(keyOfBackend(backend));
      const connecting = choice.connect(backend).catch(() => undefined);
      const connection = await (next ? within(DIAL_TIMEOUT_MS, connecting) : connecting);
      if (connection) return (this.failedAt.delete(keyOfBackend(backend)), connection);
      void connecting.then((late) => late && choice.discard(late));
      this.failedAt.set(keyOfBackend(backend), performance.now());
    }
    return undefined;
  }
}
