import type { ClientHttp2Stream, Http2Stream, IncomingHttpHeaders } from 'node:http2';
import type { Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import { pollUntil } from '@ebbtide/concurrency';
import { HEADERS } from './protocol';

// A pod may close a keep-alive connection while the gateway's next request is on its way. To the gateway that looks like
// a pod that read the request and crashed. Only the node can tell the two apart, so it reports what it saw.

/**
 * `idle`: the pod closed the connection before anything more arrived. `reset`: the pod reset it after one more write,
 * which its kernel does if it closes a connection without having read that, and which a program can also do on purpose.
 */
export type Closing = 'idle' | 'reset';

/** How long the gateway waits for a report that the node sends after the stream has ended. */
const REPORT_LIMIT_MS = 1_000;

const reports = new WeakMap<Duplex, () => Closing | undefined>();

/** The node's side. The stream must have been opened with `waitForTrailers`. `report` sends on another stream. */
export function reportClosing(pod: Socket, stream: ClientHttp2Stream, report: (how: Closing) => void): void {
  let [unansweredWrites, isIdle] = [0, false];
  stream.on('data', () => unansweredWrites++);
  pod
    .on('data', () => (unansweredWrites = 0))
    .once('end', () => (isIdle = unansweredWrites === 0))
    .once('error', ({ code }: NodeJS.ErrnoException) => {
      // Linux gives EPIPE if the pod had closed the connection in the ordinary way before the write reached it.
      if (unansweredWrites === 1 && (code === 'EPIPE' || code === 'ECONNRESET'))
        report(code === 'EPIPE' ? 'idle' : 'reset');
    });
  stream.once('wantTrailers', () => {
    stream.sendTrailers(isIdle ? { [HEADERS.closedIdle]: '1' } : {});
    // An empty write sends nothing, and fails if the pod's kernel has refused the last one.
    if (!isIdle && unansweredWrites === 1 && pod.writable) pod.write('');
  });
}

/** The gateway's side. `reported` looks up what the node has sent on another stream. */
export function watchClosing(stream: Http2Stream, reported: () => Closing | undefined): void {
  reports.set(stream, reported);
  stream.once('trailers', (trailers: IncomingHttpHeaders) => {
    if (trailers[HEADERS.closedIdle]) reports.set(stream, () => 'idle');
  });
}

/** How the pod closed a stream that has ended. Undefined if it may have read all that it was sent. */
export async function closingOf(stream: Duplex): Promise<Closing | undefined> {
  const reported = (): Closing | undefined => reports.get(stream)?.();
  await pollUntil(() => reported() !== undefined, { timeoutMs: REPORT_LIMIT_MS, intervalMs: 5 });
  return reported();
}
