import { EbbtideError, messageOf, type Cluster } from '@ebbtide/sdk/browser';
import { call, refreshAccount, session } from './session/session';
import { Store } from './store';

const RETRY_MS = { first: 500, cap: 5_000 };
/** Changes are batched, and rendered at most this often. */
const DRAW_MS = 100;

interface Live {
  /** Sorted by name. Undefined until the stream has synced once. */
  clusters: Cluster[] | undefined;
  /** Counters that rise when data should be fetched again: a cluster's NodeClaims (by its id), or `installation`. */
  hints: Record<string, number>;
  /** Rises with each new connection, since anything may have changed while disconnected. */
  epoch: number;
  lost: string | undefined;
  /** The gateway refuses the account although it is active, because the operator no longer admits it. */
  isUnadmitted: boolean;
}

export const live = new Store<Live>({
  clusters: undefined,
  hints: {},
  epoch: 0,
  lost: undefined,
  isUnadmitted: false,
});

/** Follows the account's stream until the signal aborts, and reconnects whenever it breaks. */
export async function follow(signal: AbortSignal): Promise<void> {
  for (let waitMs = RETRY_MS.first; !signal.aborted; waitMs = Math.min(RETRY_MS.cap, waitMs * 2)) {
    await listen(signal, () => (waitMs = RETRY_MS.first)).catch((error: unknown) => {
      if (signal.aborted || !session.value.token) return;
      const isUnadmitted = session.value.me?.state === 'active';
      const isBarred = error instanceof EbbtideError && error.code === 'forbidden';
      live.update(
        isBarred ? { isUnadmitted, clusters: undefined, lost: undefined } : { lost: messageOf(error) },
      );
    });
    await new Promise((resolve) => setTimeout(resolve, waitMs * (0.5 + Math.random())));
  }
}

function listen(signal: AbortSignal, onSynced: () => void): Promise<void> {
  const clusters = new Map<string, Cluster>();
  const hints = { ...live.value.hints };
  let isSynced = false;
  let timer: number | undefined;
  const draw = (more?: Partial<Live>): void => {
    timer = undefined;
    const sorted = [...clusters.values()].sort((a, b) => (a.metadata.name < b.metadata.name ? -1 : 1));
    if (!signal.aborted) live.update({ clusters: sorted, hints: { ...hints }, ...more });
  };
  return call(async (client) => {
    await refreshAccount(client);
    for await (const change of client.watchAccount(signal)) {
      if (change.type === 'cluster') clusters.set(change.cluster.spec.id, change.cluster);
      else if (change.type === 'gone') clusters.delete(change.id);
      else if (change.type === 'synced') {
        isSynced = true;
        onSynced();
        draw({ epoch: live.value.epoch + 1, lost: undefined, isUnadmitted: false });
      } else {
        const key = change.type === 'claims' ? change.id : change.type;
        hints[key] = (hints[key] ?? 0) + 1;
      }
      if (isSynced) timer ??= window.setTimeout(draw, DRAW_MS);
    }
  }).finally(() => clearTimeout(timer));
}
