import { STATUS_CODES, type ClientRequest, type IncomingMessage, type ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import { json } from 'node:stream/consumers';
import { EbbtideError, HTTP_STATUS_OF, messageOf } from '@ebbtide/sdk';

// Between a node and the gateway, and between the gateway and a volume's server, each call is an HTTP/1.1 request on a
// new connection. The response is JSON, or the connection is upgraded to a stream of bytes.

export const UPGRADE_HEADERS = { connection: 'upgrade', upgrade: 'ebbtide-volume' };
const KEEP_ALIVE_MS = 10_000;

/** The caller must end the request. An `EbbtideError` is the server's own error response. */
export async function jsonAnswer<T>(call: ClientRequest): Promise<T> {
  return (await json(await streamAnswer(call))) as T;
}

/** Like `jsonAnswer`, for a response of any bytes. */
export async function streamAnswer(call: ClientRequest): Promise<IncomingMessage> {
  const response = await new Promise<IncomingMessage>((resolve, reject) => {
    failWhenSilent(call).once('response', resolve).on('error', reject);
  });
  if (response.statusCode !== 200) throw await refusalIn(response);
  return response;
}

/** Like `jsonAnswer`, for a request with `UPGRADE_HEADERS`. The stream has no time-out. */
export function upgradedStream(call: ClientRequest): Promise<{ socket: Socket; response: IncomingMessage }> {
  return new Promise((resolve, reject) => {
    failWhenSilent(call)
      .on('error', reject)
      .once('response', (response) => void refusalIn(response).then(reject))
      .once('upgrade', (response, socket, head) => {
        if (head.length > 0) socket.unshift(head);
        resolve({ socket: asStream(socket), response });
      });
  });
}

export function acceptUpgrade(socket: Socket, headers: Record<string, string | number> = {}): Socket {
  const lines = Object.entries({ ...UPGRADE_HEADERS, ...headers }).map(
    ([name, value]) => `${name}: ${value}\r\n`,
  );
  socket.write(`HTTP/1.1 101 Switching Protocols\r\n${lines.join('')}\r\n`);
  return asStream(socket);
}

export function refuseUpgrade(socket: Duplex, thrown: unknown): void {
  const error = asRefusal(thrown);
  const [status, body] = [HTTP_STATUS_OF[error.code], JSON.stringify(error)];
  const head = `HTTP/1.1 ${status} ${STATUS_CODES[status] ?? ''}\r\ncontent-length: ${Buffer.byteLength(body)}`;
  socket.end(`${head}\r\n\r\n${body}`, () => socket.destroy());
}

export function answerJson(response: ServerResponse, work: Promise<unknown>): void {
  work.then(
    (value) => response.end(JSON.stringify(value ?? null)),
    (thrown: unknown) => {
      const error = asRefusal(thrown);
      response.writeHead(HTTP_STATUS_OF[error.code]).end(JSON.stringify(error));
    },
  );
}

function asStream(socket: Socket): Socket {
  return socket
    .on('error', () => socket.destroy())
    .setTimeout(0)
    .setNoDelay()
    .setKeepAlive(true, KEEP_ALIVE_MS);
}

function failWhenSilent(call: ClientRequest): ClientRequest {
  return call.once('timeout', () => call.destroy(new Error('it does not answer')));
}

function asRefusal(thrown: unknown): EbbtideError {
  return thrown instanceof EbbtideError ? thrown : new EbbtideError('unavailable', messageOf(thrown));
}

async function refusalIn(response: IncomingMessage): Promise<EbbtideError> {
  const message = `The answer had status ${response.statusCode ?? 0}.`;
  return EbbtideError.from(await json(response).catch(() => undefined), { code: 'unavailable', message });
}
