import { Clock, ExpiringMap } from '@ebbtide/clock';
import { NSID } from '@ebbtide/market';
import { RepoStream } from '@ebbtide/repo-stream';
import { Log, type OnLeading } from '@ebbtide/service';
import { Injectable, type OnModuleDestroy } from '@nestjs/common';
import { NodeMarketSettings } from '../settings';

/** A stream is not trusted, so it can cause only this many reads of a record in 10 minutes. Polls find it after that. */
const MAX_HINTS = 3;
const COUNT_KEPT_MS = 600_000;
/** The operator names the streams, so they may be on the installation's own network. */
const EVERY_ADDRESS = ['0.0.0.0/0', '::/0'];

/** Returns what to do about a record that may have been written, or nothing if that record is not awaited. */
export type HintListener = (uri: string) => (() => void) | undefined;

/** Passes on what the streams announce. A hint only names a record, which is then read from its author's PDS. */
@Injectable()
export class RecordHints implements OnLeading, OnModuleDestroy {
  private streams: RepoStream[] = [];
  private readonly listeners: HintListener[] = [];
  private readonly counts: ExpiringMap<number>;

  constructor(
    private readonly settings: NodeMarketSettings,
    private readonly log: Log,
    clock: Clock,
  ) {
    this.counts = new ExpiringMap(clock, 10_000);
  }

  get isFollowing(): boolean {
    return this.streams.some(({ isConnected }) => isConnected);
  }

  listen(listener: HintListener): void {
    this.listeners.push(listener);
  }

  /** No cursor is stored and gaps are ignored, because every awaited record is also polled for. */
  onLeading(): void {
    this.streams = this.settings.streams.map(
      (url) =>
        new RepoStream({
          url,
          allowedRanges: EVERY_ADDRESS,
          collections: [NSID.bid, NSID.receipt, NSID.event],
          onHint: ({ did, collection, rkey }) => this.announce(`at://${did}/${collection}/${rkey}`),
          onGap: () => undefined,
          onFailure: ({ message }) =>
            this.log.warn({ error: message }, 'A stream failed and will be reopened'),
        }),
    );
  }

  onModuleDestroy(): void {
    for (const stream of this.streams) stream.close();
  }

  /** Nothing is kept of a record that nobody waits for. */
  private announce(uri: string): void {
    const actions = this.listeners.flatMap((listener) => listener(uri) ?? []);
    const count = this.counts.get(uri) ?? 0;
    if (actions.length === 0 || count >= MAX_HINTS) return;
    this.counts.set(uri, count + 1, COUNT_KEPT_MS);
    for (const act of actions) act();
  }
}
