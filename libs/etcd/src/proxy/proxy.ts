import {
  constants,
  createServer,
  type Http2Server,
  type IncomingHttpHeaders,
  type OutgoingHttpHeaders,
  type ServerHttp2Stream,
} from 'node:http2';
import { assertPresent, GrpcError, messagesOf, onlyMessageOf, prefixOf, trailersOf } from './grpc';
import { RangeReader } from './range-reader';
import { ReadBudget, type Clock } from './read-budget';
import type { Upstream } from './upstream';
import { relayWatches } from './watch-relay';

const RANGE = '/etcdserverpb.KV/Range';
const RANGE_STREAM = '/etcdserverpb.KV/RangeStream';
const UNIMPLEMENTED = '12';
const WATCH = '/etcdserverpb.Watch/Watch';
const GRPC = { ':status': 200, 'content-type': 'application/grpc' };
const SMALL_BYTES = 128 * 1_024;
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
    // An error also emits `close`.
    stream.on('error', () => undefined);
    const failure = await this.answer(stream, headers).catch((error: unknown) => error as Error);
    if (stream.destroyed || stream.closed) return;
    const trailers = trailersOf(failure ?? undefined);
    if (!stream.headersSent) return stream.respond({ ...GRPC, ...trailers }, { endStream: true });
    stream.on('wantTrailers', () => stream.sendTrailers(trailers)).end();
  }

  private async answer(stream: ServerHttp2Stream, given: IncomingHttpHeaders): Promise<void> {
    const { upstream } = this;
    const headers = forwarded(given);
    if (given[':path'] === WATCH) {
      const call = await upstream.open(headers, stream);
      const cancel = (): void => call.close(constants.NGHTTP2_CANCEL);
      if (stream.once('close', cancel).destroyed) cancel();
      const requests = messagesOf(stream.iterator({ destroyOnReturn: false }));
      for await (const answer of relayWatches(requests, call, this.watches)) await send(stream, [answer]);
      return;
    }
    const request = await onlyMessageOf(stream);
    // An API server of 1.37 or later tries this call, which would escape the read limit. Refused, it uses Range.
    if (given[':path'] === RANGE_STREAM) throw new GrpcError(UNIMPLEMENTED, 'RangeStream is not supported.');
    // All other calls that an API server makes are unary.
    if (!request) throw new Error('The call has no request, or several.');
    const callEtcd = (message: Buffer): Promise<Buffer> => upstream.call(headers, message, stream);
    await (given[':path'] === RANGE
      ? this.ranges.answer(request, callEtcd, (parts) => send(stream, parts), stream)
      : send(stream, [await callEtcd(request)]));
  }
}

/** Sends one message. A small one is a single write, and a large one is not copied. */
async function send(stream: ServerHttp2Stream, parts: Buffer[]): Promise<void> {
  if (!stream.headersSent) stream.respond(GRPC, { waitForTrailers: true });
  const bytes = parts.reduce((sum, { length }) => sum + length, 0);
  const frame = [prefixOf(bytes), ...parts];
  for (const part of bytes > SMALL_BYTES ? frame : [Buffer.concat(frame)]) {
    assertPresent(stream);
    if (!stream.write(part)) await untilDrainedOrClosed(stream);
  }
}

function untilDrainedOrClosed(stream: ServerHttp2Stream): Promise<void> {
  return new Promise((resolve) => {
    const finish = (): void => (stream.off('drain', finish).off('close', finish), resolve());
    stream.on('drain', finish).on('close', finish);
  });
}

/** `grpc-timeout` is dropped too: a caller that times out resets its stream, and each call has a limit of its own. */
function forwarded(headers: IncomingHttpHeaders): OutgoingHttpHeaders {
  const dropped = [':authority', ':scheme', 'grpc-timeout', 'grpc-accept-encoding'];
  return Object.fromEntries(Object.entries(headers).filter(([name]) => !dropped.includes(name)));
}
