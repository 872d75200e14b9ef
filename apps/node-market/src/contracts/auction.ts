import type { PassedOver, Winner } from '@ebbtide/sdk';

/** A bidder is worth waiting for only if it is this much better, so that chance differences cost no time. */
const BETTER = { factor: 1.25, marginMs: 1_000 };

export interface Entrant {
  bidder: string;
  /** Lower is better. */
  expectedWaitMs: number;
  /** Whether to delay an acceptable bid from a worse bidder in order to wait for this one. */
  awaited: boolean;
}

export interface AuctionResult {
  winner?: Winner;
  passedOver: PassedOver[];
  /** The bidders that were waited for and did not answer in time. */
  late: string[];
}

export interface Solicitation {
  closed: AbortSignal;
  /**
   * Called when the bidder is actually called, after any queueing. The bid window starts once every bidder has been
   * called.
   */
  asking(): void;
  /** Records why the bid has not arrived yet. */
  note(reason: string): void;
}

/** Resolves to a bidder's acceptable bid, or to why there will be none. */
export type Solicit = (bidder: string, solicitation: Solicitation) => Promise<Winner | PassedOver>;

/**
 * Asks all bidders at once, and takes the best acceptable bid as soon as no better one can arrive. An acceptable bid
 * waits for a better one for the preference window at most.
 */
export function holdAuction(
  entrants: readonly Entrant[],
  solicit: Solicit,
  { bidWindowMs, preferenceWindowMs }: { bidWindowMs: number; preferenceWindowMs: number },
  cancelled: AbortSignal,
): Promise<AuctionResult> {
  const { promise, resolve } = Promise.withResolvers<AuctionResult>();
  const closing = new AbortController();
  const open = new Map(entrants.map((entrant) => [entrant, 'it did not bid in time']));
  const passedOver: PassedOver[] = [];
  const unasked = new Set(entrants);
  const timers: NodeJS.Timeout[] = [];
  let best: { entrant: Entrant; winner: Winner } | undefined;

  function better(): Entrant[] {
    const bar = best?.entrant.expectedWaitMs ?? 0;
    return [...open.keys()].filter(
      ({ awaited, expectedWaitMs }) => awaited && expectedWaitMs * BETTER.factor + BETTER.marginMs < bar,
    );
  }

  function close(): void {
    timers.forEach(clearTimeout);
    closing.abort();
    const late = best ? better() : [...open.keys()];
    for (const entrant of late)
      passedOver.push({ bidder: entrant.bidder, kind: 'other', reason: open.get(entrant) ?? '' });
    resolve({ winner: best?.winner, passedOver, late: late.map(({ bidder }) => bidder) });
  }

  function take(entrant: Entrant, answer: Winner | PassedOver): void {
    if (closing.signal.aborted) return;
    open.delete(entrant);
    if ('reason' in answer) passedOver.push(answer);
    else if (!best || entrant.expectedWaitMs < best.entrant.expectedWaitMs) {
      best = { entrant, winner: answer };
      timers.push(setTimeout(close, preferenceWindowMs));
    }
    if (open.size === 0 || (best && better().length === 0)) close();
  }

  if (cancelled.aborted) close();
  cancelled.addEventListener('abort', close, { signal: closing.signal });
  for (const entrant of entrants) {
    const note = (reason: string): void => void (open.has(entrant) && open.set(entrant, reason));
    const asking = (): void => {
      if (unasked.delete(entrant) && unasked.size === 0 && !closing.signal.aborted)
        timers.push(setTimeout(close, bidWindowMs));
    };
    void solicit(entrant.bidder, { closed: closing.signal, asking, note }).then((answer) =>
      take(entrant, answer),
    );
  }
  return promise;
}
