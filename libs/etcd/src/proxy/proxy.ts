import { once } from 'node:events';
import {
  createServer,
  type Http2Server,
  type IncomingHttpHeaders,
  type OutgoingHttpHeaders,
  type ServerHttp2Stream,
} from 'node:http2';
import { messagesOf, prefixOf, trailersOf } from './grpc';
import { RangeReader } from './range-reader';
import { ReadBudget, type Clock } from './read-budget';
import type { Upstream } from './upstream';
import { relayWatches } from './watch-relay';

const RANGE = '/etcdserverpb.KV/Range';
const WATCH = '/etcdserverpb.Watch/Watch';
const GRPC = { ':status': 200, 'content-type': 'application/grpc' };
/** The timeout of one page. A page is read to its end even if the caller has disconnected. */
const PAGE_LIMIT_MS = 60_000;
/** Disables HTTP/2 flood protection: the only client is trusted, and resets a stream whenever a watch ends. */
const NO_FLOOD_LIMITS = { maxSessionMemory: 1_024, streamResetBurst: 1e9, streamResetRate: 1e9 };

/** Forwards one API server's calls to the shared etcd, and limits the load that its reads put on it. */
export class EtcdProxy {
  readonly server: Http2Server;
  private readonly ranges: RangeReader;
  private readonly watches: ReadBudget;

  constructor(
    private readonly upstream: Upstream,
    bytesPerSecond: number,
    clock: Clock,
  ) {
    this.ranges = new RangeReader(bytesPerSecond, clock);
    this.watches = new ReadBudget(bytesPerSecond, clock);
    this.server = createServer(NO_FLOOD_LIMITS).on(
      'stream',
      (stream, headers) => void this.serve(stream, headers),
    );
  }

  private async serve(stream: ServerHttp2Stream, headers: IncomingHttpHeaders): Promise<void> {
    const closed = new AbortController();
    // An error also emits `close`.
    stream.on('error', () => undefined).once('close', () => closed.abort('closed'));
    const failure = await this.answer(stream, headers, closed.signal).catch(
      (error: unknown) => error as Error,
    );
    if (stream.destroyed || stream.closed) return;
    const trailers = trailersOf(failure ?? undefined);
    if (!stream.headersSent) return stream.respond({ ...GRPC, ...trailers }, { endStream: true });
    stream.once('wantTrailers', () => stream.sendTrailers(trailers)).end();
  }

  private async answer(
    stream: ServerHttp2Stream,
    given: IncomingHttpHeaders,
    signal: AbortSignal,
  ): Promise<void> {
    const { upstream } = this;
    const headers = forwarded(given);
    const requests = messagesOf(stream.iterator({ destroyOnReturn: false }));
    const send = async (parts: Buffer[]): Promise<void> => {
      if (!stream.headersSent) stream.respond(GRPC, { waitForTrailers: true });
      for (const part of [prefixOf(parts.reduce((sum, { length }) => sum + length, 0)), ...parts])
        if (!stream.write(part)) await once(stream, 'drain', { signal });
    };
    if (given[':path'] === WATCH) {
      const call = await upstream.open(headers, signal);
      for await (const answer of relayWatches(requests, call, this.watches)) await send([answer]);
      return;
    }
    // All other calls that an API server makes are unary.
    for await (const request of requests) {
      if (given[':path'] !== RANGE) await send([await upstream.call(headers, request, signal)]);
      else {
        const callEtcd = (page: Buffer): Promise<Buffer> =>
          upstream.call(headers, page, AbortSignal.timeout(PAGE_LIMIT_MS));
        await this.ranges.answer(request, callEtcd, send, signal);
      }
    }
  }
}

/** `grpc-timeout` is dropped too: a caller that times out resets its stream, so etcd needs no deadline. */
function forwarded(headers: IncomingHttpHeaders): OutgoingHttpHeaders {
  const dropped = [':authority', ':scheme', 'grpc-timeout', 'grpc-accept-encoding'];
  return Object.fromEntries(Object.entries(headers).filter(([name]) => !dropped.includes(name)));
}
