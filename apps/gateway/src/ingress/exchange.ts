import type { IncomingMessage, OutgoingHttpHeaders, ServerResponse } from 'node:http';
import { Http2ServerRequest } from 'node:http2';
import type { Duplex } from 'node:stream';
import { endToEnd } from './headers';

export type Request = IncomingMessage | Http2ServerRequest;

/** What the responses of HTTP/1.1 and HTTP/2 have in common. */
export type Response = Pick<
  ServerResponse,
  'headersSent' | 'writableEnded' | 'addTrailers' | 'flushHeaders'
> &
  NodeJS.WritableStream & {
    writeHead(status: number, headers: OutgoingHttpHeaders): unknown;
    destroy(error: Error): unknown;
  };

/** One request to an Ingress, and the way to answer it. */
export interface Exchange {
  request: Request;
  response: Response;
  /** Set once the response has ended or the client has gone. */
  isClosed?: boolean;
  /** Set for a WebSocket handshake: the client's connection, and what it has sent after the request. */
  upgrade?: { socket: Duplex; head: Buffer };
}

export function isHttp2(request: Request): request is Http2ServerRequest {
  return request instanceof Http2ServerRequest;
}

export function hasBody(request: Request): boolean {
  const length = request.headers['content-length'];
  if (length !== undefined) return Number(length) > 0;
  return isHttp2(request) ? !request.stream.endAfterHeaders : 'transfer-encoding' in request.headers;
}

export function wasReset(request: Request): boolean {
  return isHttp2(request) && (request.aborted || request.stream.destroyed);
}

/** gRPC-Web is ordinary HTTP, and does not count. */
export function isGrpc(request: Request): boolean {
  return isHttp2(request) && /^application\/grpc($|[+;])/.test(request.headers['content-type'] ?? '');
}

/** Cuts a response off, so that the client can't take it for complete. */
export function abort({ response, upgrade }: Exchange): void {
  upgrade?.socket.destroy();
  response.destroy(new Error('The response was cut off.'));
}

/** A pod's trailers can be valid in its version of HTTP, and invalid in the client's. */
export function addTrailers(exchange: Exchange, trailers: NodeJS.Dict<string | string[]>): void {
  try {
    exchange.response.addTrailers(endToEnd(trailers));
  } catch {
    abort(exchange);
  }
}
