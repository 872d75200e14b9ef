import type { ClientHttp2Stream, Http2Stream, IncomingHttpHeaders } from 'node:http2';
import type { Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import { HEADERS } from './protocol';

// A pod may close an idle keep-alive connection while the gateway's next request is on its way. To the gateway that looks
// like a pod that read the request and crashed. Only the node can tell the two apart, so it says which in a trailer.

const closedIdle = new WeakSet<Duplex>();

/** The node's side. The stream must have been opened with `waitForTrailers`. */
export function reportIdleClose(pod: Socket, stream: ClientHttp2Stream): void {
  let [answered, isIdle] = [0, false];
  pod
    .on('data', () => (answered = pod.bytesWritten))
    .once('end', () => (isIdle = pod.bytesWritten === answered));
  stream.once('wantTrailers', () => stream.sendTrailers(isIdle ? { [HEADERS.closedIdle]: '1' } : {}));
}

/** The gateway's side. */
export function noteIdleClose(stream: Http2Stream): void {
  stream.once(
    'trailers',
    (trailers: IncomingHttpHeaders) => trailers[HEADERS.closedIdle] && closedIdle.add(stream),
  );
}

/** Whether it is certain that the pod received nothing between the last bytes that it sent and its close. */
export function wasClosedIdle(stream: Duplex): boolean {
  return closedIdle.has(stream);
}
