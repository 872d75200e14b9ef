import {
  STATUS_CODES,
  type ClientRequest,
  type IncomingHttpHeaders,
  type IncomingMessage,
  type ServerResponse,
} from 'node:http';
import { request as httpsRequest } from 'node:https';
import type { Socket } from 'node:net';
import { finished, pipeline, type Duplex } from 'node:stream';
import { isRefusedByUserChange } from '@ebbtide/controller-kit';
import { splice } from '@ebbtide/tunnel';
import { pipeBody } from '../pipe-body';
import type { Upstream } from './upstreams';

export interface Target {
  upstream: Upstream;
  path: string;
  token: string;
  /** Added to the response as a Warning header, which kubectl and helm print. */
  warning?: string;
  /** Called when the API server begins its answer. */
  onAnswer(status: number): void;
}

/** The connection failed before any of the client's request was read, so the request can be retried. */
export class NotSentError extends Error {}

/** The IP address of a deleted pod drops packets instead of refusing connections, so connecting needs a timeout. */
const CONNECT_LIMIT_MS = 2_000;

/** Hop-by-hop headers, and the headers with which a proxy asserts its client's identity. */
const NOT_PASSED_ON =
  /^(connection|keep-alive|upgrade|te|trailer|host|expect|forwarded|x-real-ip|proxy-.*|x-forwarded-.*|x-remote-.*)$/;

/** Streams a request to the API server and the response back. Resolves when the response starts. */
export function proxyRequest(
  request: IncomingMessage,
  response: ServerResponse,
  target: Target,
): Promise<void> {
  return new Promise((resolve, reject) => {
    const hasBody = 'content-length' in request.headers || 'transfer-encoding' in request.headers;
    const outgoing = forward(request, target, {}, reject, () =>
      hasBody ? pipeBody(request, outgoing) : outgoing.end(),
    );
    const abandon = (): unknown => response.writableFinished || outgoing.destroy();
    response.once('close', abandon);
    outgoing.once('error', () => response.off('close', abandon));
    outgoing.once('response', (answer) => {
      const relay = (start?: Buffer | null): void => {
        // Kubernetes' clients send a request again by themselves when a server error has this header.
        const again = start && isRefusedByUserChange(start.toString()) && { 'retry-after': '0' };
        // A Warning header is a list, to which the API server's own warnings belong too.
        const warned = target.warning && {
          warning: [answer.headers.warning, warningHeader(target.warning)].filter(Boolean).join(', '),
        };
        response.writeHead(answer.statusCode ?? 502, { ...passedOn(answer.headers), ...again, ...warned });
        if (start) response.write(start);
        // A watch may stay silent for long, and its client waits for the headers.
        else if (answer.headers['content-length'] === undefined) response.flushHeaders();
        // `pipeline` is avoided because it creates an Error whenever a stream ends, which is a tenth of a small
        // request's cost.
        answer.on('error', () => response.destroy());
        // Ending the response may close the connection while the client is still sending. With a Content-Length the
        // client knows that the response is complete, so the end can wait for the request's.
        const end = !hasBody || request.complete || answer.headers['content-length'] === undefined;
        target.upstream.relay.copy(answer, response);
        answer.once('end', () => (end ? response.end() : finished(request, () => response.end())));
        resolve();
      };
      if (answer.statusCode === 500)
        answer.once('error', reject).once('readable', () => relay(answer.read() as Buffer | null));
      else relay();
    });
  });
}

/** Proxies a WebSocket or SPDY connection. No client data is forwarded unless the API server accepts the upgrade. */
export function proxyUpgrade(
  request: IncomingMessage,
  socket: Duplex,
  head: Buffer,
  target: Target,
): Promise<void> {
  return new Promise((resolve, reject) => {
    const upgrade = { connection: 'Upgrade', upgrade: request.headers.upgrade, 'content-length': '0' };
    const outgoing = forward(request, target, upgrade, reject, () => outgoing.end());
    const abandon = (): void => void outgoing.destroy();
    socket.once('close', abandon);
    outgoing.once('error', () => socket.off('close', abandon));
    outgoing.once('upgrade', (answer, upstream: Socket, upstreamHead) => {
      target.onAnswer(101);
      socket.off('close', abandon).write(rawHead(101, answer.headers));
      socket.write(upstreamHead);
      upstream.setTimeout(0).write(head);
      splice(socket, upstream);
      resolve();
    });
    outgoing.once('response', (answer) => {
      const headers = { ...passedOn(answer.headers), 'transfer-encoding': undefined, connection: 'close' };
      socket.write(rawHead(answer.statusCode ?? 502, headers));
      pipeline(answer, socket, () => resolve(void socket.destroy()));
    });
  });
}

export function warningHeader(text: string): string {
  return `299 - ${JSON.stringify(text.replace(/[^ -~]/g, '?'))}`;
}

export function rawHead(status: number, headers: IncomingHttpHeaders): string {
  const lines = Object.entries(headers).flatMap(([name, value]) =>
    [value ?? []].flat().map((one) => `${name}: ${one}\r\n`),
  );
  return `HTTP/1.1 ${status} ${STATUS_CODES[status] ?? ''}\r\n${lines.join('')}\r\n`;
}

function forward(
  request: IncomingMessage,
  target: Target,
  more: IncomingHttpHeaders,
  onError: (error: Error) => void,
  onConnected: () => void,
): ClientRequest {
  const { upstream, path, token } = target;
  const headers = { ...passedOn(request.headers), ...more, authorization: `Bearer ${token}` };
  const { hostname, port } = upstream.url;
  let connected = false;
  const begin = (): void => {
    connected = true;
    onConnected();
  };
  const outgoing = httpsRequest({
    hostname,
    port,
    path,
    method: request.method,
    headers,
    agent: upstream.agent,
  });
  return outgoing
    .once('socket', (socket) => {
      if (outgoing.reusedSocket) return begin();
      socket.once('secureConnect', begin);
      setTimeout(
        () => socket.connecting && outgoing.destroy(new Error('no connection was made')),
        CONNECT_LIMIT_MS,
      ).unref();
    })
    .once('response', ({ statusCode = 502 }) => target.onAnswer(statusCode))
    .on('error', (cause) => onError(connected ? cause : new NotSentError(cause.message, { cause })));
}

function passedOn(headers: IncomingHttpHeaders): IncomingHttpHeaders {
  return Object.fromEntries(Object.entries(headers).filter(([name]) => !NOT_PASSED_ON.test(name)));
}
