import {
  constants,
  type ClientHttp2Session,
  type IncomingHttpHeaders,
  type IncomingHttpStatusHeader,
} from 'node:http2';
import { abort, addTrailers, type Exchange } from './exchange';
import type { Outgoing } from './forward-http1';
import { responseHeaders } from './headers';

/** Like `forwardHttp1`, for a pod that speaks cleartext HTTP/2, as a gRPC server does. */
export function forwardHttp2(
  exchange: Exchange,
  session: ClientHttp2Session,
  sent: Outgoing,
): Promise<boolean> {
  const { request, response } = exchange;
  const { body, content } = sent;
  if (exchange.isClosed) return Promise.resolve(false);
  return new Promise((resolve, reject) => {
    const headers = {
      ':method': request.method,
      ':path': request.url,
      ':scheme': 'http',
      ':authority': sent.authority,
      ...sent.headers,
      'content-length': body.framing['content-length'],
      te: 'trailers',
    };
    // `stream.close` would end the body first, and the pod would take a cancelled upload for a complete one.
    const cancelled = new AbortController();
    const cancel = (): void => cancelled.abort();
    const stream = session.request(headers, {
      endStream: !body.isStreamed && !content,
      signal: cancelled.signal,
    });
    response.once('close', cancel);
    let isComplete = false;
    stream.on('error', () => undefined);
    stream.once('close', () => {
      response.off('close', cancel);
      if (response.headersSent) return isComplete ? undefined : abort(exchange);
      // HTTP/2 guarantees that a refused stream was not processed.
      if (stream.rstCode === constants.NGHTTP2_REFUSED_STREAM && !body.isStreamed) resolve(false);
      else reject(new Error('The pod closed the stream.'));
    });
    stream.once('trailers', (trailers: IncomingHttpHeaders) => addTrailers(exchange, trailers));
    stream.once('response', (given, flags) => {
      try {
        start(exchange, given, (flags & constants.NGHTTP2_FLAG_END_STREAM) !== 0);
      } catch {
        return cancel();
      }
      stream.pipe(response, { end: false });
      stream.once('end', () => {
        // A stream also ends when it is reset or its connection is lost.
        isComplete = !stream.rstCode && !session.destroyed;
        if (isComplete) response.end();
        else abort(exchange);
      });
      resolve(true);
    });
    if (body.isStreamed) body.pipeTo(stream);
    else if (content) stream.end(content);
  });
}

function start(
  exchange: Exchange,
  given: IncomingHttpHeaders & IncomingHttpStatusHeader,
  isAll: boolean,
): void {
  // gRPC reports an early error in headers that end the stream. Node sends the end separately, so they become trailers.
  const { head = [], tail } = Object.groupBy(Object.entries(given), ([name]) =>
    isAll && /^grpc-(status|message)/.test(name) ? 'tail' : 'head',
  );
  exchange.response.writeHead(
    given[':status'] ?? 502,
    responseHeaders(Object.fromEntries(head) as IncomingHttpHeaders),
  );
  exchange.response.flushHeaders();
  if (tail) addTrailers(exchange, Object.fromEntries(tail) as IncomingHttpHeaders);
}
