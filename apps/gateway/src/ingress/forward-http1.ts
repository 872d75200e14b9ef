import {
  request as httpRequest,
  type Agent,
  type ClientRequest,
  type IncomingMessage,
  type OutgoingHttpHeaders,
} from 'node:http';
import type { Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import { splice } from '@ebbtide/tunnel';
import { rawHead } from '../api-proxy/proxy';
import { abort, addTrailers, type Exchange } from './exchange';
import { responseHeaders } from './headers';
import type { PodConnection } from './pod-connections';
import type { RequestBody } from './request-body';

const MAX_RESPONSE_HEADER_BYTES = 64 * 1_024;

/** A request as it is sent to a pod. */
export interface Outgoing {
  authority: string;
  headers: OutgoingHttpHeaders;
  body: RequestBody;
  /** The body, if it has been read. */
  content: Buffer | undefined;
}

/**
 * Sends a request to a pod, and streams the response back. Resolves to true when the response starts, and to false if it
 * is known that the pod did not read the request. Otherwise it rejects.
 */
export function forwardHttp1(
  exchange: Exchange,
  connection: PodConnection,
  sent: Outgoing,
): Promise<boolean> {
  const { request, response, upgrade } = exchange;
  const { stream } = connection;
  // The client may have gone while the connection was made. Nothing would then read the response or end the body.
  if (exchange.isClosed) return (connection.release(), Promise.resolve(false));
  return new Promise<boolean>((resolve, reject) => {
    const headers = { host: sent.authority, ...sent.headers, ...sent.body.framing };
    const outgoing = httpRequest({
      agent: agentFor(stream),
      method: request.method,
      path: request.url,
      headers: upgrade ? { ...headers, connection: 'Upgrade', upgrade: 'websocket' } : headers,
      maxHeaderSize: MAX_RESPONSE_HEADER_BYTES,
    });
    let answer: IncomingMessage | undefined;
    let [hasSpoken, isUpgraded] = [false, false];
    stream.prependOnceListener('data', () => (hasSpoken = true));
    const abandon = (): unknown => answer?.complete === true || outgoing.destroy();
    response.once('close', abandon);
    outgoing.on('error', (error) => {
      response.off('close', abandon);
      if (hasSpoken || sent.body.isStreamed || exchange.isClosed) return reject(error);
      resolve(connection.wasUnread().then((wasUnread) => (wasUnread ? false : Promise.reject(error))));
    });
    outgoing.once('close', () => {
      if (isUpgraded) return;
      if (answer?.complete && outgoing.shouldKeepAlive && outgoing.writableFinished) connection.release();
      else stream.destroy();
      if (!answer) reject(new Error('The connection closed.'));
    });
    outgoing.once('response', (given) => {
      answer = given;
      try {
        relay(given, exchange, outgoing);
        resolve(true);
      } catch (error) {
        reject(error as Error);
      }
    });
    if (upgrade)
      outgoing.once('upgrade', (given, _socket, head: Buffer) => {
        isUpgraded = true;
        response.off('close', abandon);
        upgrade.socket.write(rawHead(101, given.headers), 'latin1');
        upgrade.socket.write(head);
        stream.write(upgrade.head);
        splice(upgrade.socket, stream);
        resolve(true);
      });
    if (sent.body.isStreamed) sent.body.pipeTo(outgoing);
    else outgoing.end(sent.content);
  }).catch((error: unknown) => {
    stream.destroy();
    throw error;
  });
}

function relay(answer: IncomingMessage, exchange: Exchange, outgoing: ClientRequest): void {
  const { response } = exchange;
  answer.on('error', () => abort(exchange));
  response.writeHead(answer.statusCode ?? 502, responseHeaders(answer.headers));
  // A stream of events may stay silent for long, and its client waits for the headers.
  if (answer.headers['content-length'] === undefined) response.flushHeaders();
  answer.on('data', (chunk: Buffer) => {
    if (response.write(chunk)) return;
    answer.pause();
    response.once('drain', () => answer.resume());
  });
  answer.once('end', () => {
    if (answer.rawTrailers.length > 0) addTrailers(exchange, answer.trailers);
    response.end();
    // The pod has answered without reading the whole body.
    if (!outgoing.writableEnded) outgoing.destroy();
  });
}

/** The connection is made before the request, so that a pod that refuses it costs no part of the body. */
function agentFor(stream: Duplex): Agent {
  const addRequest = (outgoing: ClientRequest): void => outgoing.onSocket(stream as Socket);
  return { addRequest, keepAlive: true, protocol: 'http:', defaultPort: 80 } as unknown as Agent;
}
