import { RepoStream, type Hint } from '@ebbtide/repo-stream';
import type { Logger } from 'pino';

const MAX_STREAMS = 32;

interface Parts {
  allowedRanges: readonly string[];
  collections: readonly string[];
  /** By URL: where an earlier run stopped. */
  cursors: Record<string, number>;
  onHint(url: string, hint: Hint): void;
  onGap(url: string): void;
  log: Logger;
}

/** Keeps one connection to each of the streams that are wanted, up to a limit. */
export class Streams {
  private readonly open = new Map<string, RepoStream>();

  constructor(private readonly parts: Parts) {}

  followOnly(urls: ReadonlySet<string>): void {
    for (const [url, stream] of this.open) {
      if (urls.has(url)) continue;
      stream.close();
      this.open.delete(url);
    }
    for (const url of urls)
      if (!this.open.has(url) && this.open.size < MAX_STREAMS) this.open.set(url, this.connect(url));
  }

  isConnected(url: string | undefined): boolean {
    return this.open.get(url ?? '')?.isConnected ?? false;
  }

  /** It keeps an earlier run's cursors for streams that are not open yet. */
  cursors(): Record<string, number> {
    const { cursors } = this.parts;
    const known = [...this.open].flatMap(([url, { cursor }]) =>
      cursor === undefined ? [] : [[url, cursor] as const],
    );
    return this.open.size === 0 ? cursors : Object.fromEntries(known);
  }

  private connect(url: string): RepoStream {
    const { parts } = this;
    const { allowedRanges, collections, cursors, log } = parts;
    return new RepoStream({
      url,
      allowedRanges,
      collections,
      cursor: cursors[url],
      onHint: (hint) => parts.onHint(url, hint),
      onGap: () => {
        log.info({ stream: url, cursor: this.open.get(url)?.cursor }, 'Following a stream');
        parts.onGap(url);
      },
      onFailure: ({ message }) =>
        log.warn({ error: message }, 'A stream is down, so its repositories are polled'),
    });
  }
}
