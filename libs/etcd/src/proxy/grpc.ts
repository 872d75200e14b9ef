import type { ClientHttp2Stream, Http2Stream, IncomingHttpHeaders, OutgoingHttpHeaders } from 'node:http2';

const PREFIX_BYTES = 5;
const UNAVAILABLE = '14';
const CUT_OFF = 'etcd cut the call off';

/** A call that ended with a status other than OK. */
export class GrpcError extends Error {
  constructor(
    readonly status: string,
    message: string,
  ) {
    super(message);
  }
}

/** The API server's stream of a call. It stands in for an AbortSignal, which is slow to create. */
export type Caller = Pick<Http2Stream, 'closed' | 'destroyed'>;

export function assertPresent({ closed, destroyed }: Caller): void {
  if (closed || destroyed) throw new Error('The caller has disconnected.');
}

/** The gRPC frame header for a message of this length. */
export function prefixOf(length: number): Buffer {
  const prefix = Buffer.alloc(PREFIX_BYTES);
  prefix.writeUInt32BE(length, 1);
  return prefix;
}

export function framed(message: Buffer): Buffer {
  return Buffer.concat([prefixOf(message.length), message]);
}

/** Splits a stream into gRPC messages. Compression is not handled, since neither the API server nor etcd uses it. */
export async function* messagesOf(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  let held: Buffer[] = [];
  let [size, needed] = [0, PREFIX_BYTES];
  for await (const chunk of chunks) {
    held.push(chunk);
    size += chunk.length;
    if (size < needed) continue;
    let rest = held.length === 1 ? chunk : Buffer.concat(held);
    for (;;) {
      needed = PREFIX_BYTES + (rest.length < PREFIX_BYTES ? 0 : rest.readUInt32BE(1));
      if (rest.length < needed) break;
      yield rest.subarray(PREFIX_BYTES, needed);
      rest = rest.subarray(needed);
    }
    [held, size] = [rest.length > 0 ? [rest] : [], rest.length];
  }
}

/**
 * Reads the one message of a unary call's request or response, and resolves to undefined if there is none. An API
 * server makes hundreds of such calls while it starts, and events cost less than a stream's iterator.
 */
export function onlyMessageOf(stream: Http2Stream): Promise<Buffer | undefined> {
  const chunks: Buffer[] = [];
  return new Promise((resolve) => {
    const finish = (): void => {
      const bytes = chunks.length > 1 ? Buffer.concat(chunks) : chunks[0];
      const isWhole =
        bytes && bytes.length >= PREFIX_BYTES && bytes.length === PREFIX_BYTES + bytes.readUInt32BE(1);
      resolve(isWhole ? bytes.subarray(PREFIX_BYTES) : undefined);
    };
    stream
      .on('data', (chunk: Buffer) => chunks.push(chunk))
      .on('end', finish)
      .on('close', () => resolve(undefined));
  });
}

/** The response of a unary call. Throws unless the call ends with the status OK. */
export async function answerOf(call: ClientHttp2Stream): Promise<Buffer> {
  const assertOk = watchStatus(call);
  const answer = await onlyMessageOf(call);
  assertOk();
  if (!answer) throw new GrpcError(UNAVAILABLE, CUT_OFF);
  return answer;
}

/** Yields a call's response messages. Throws unless the call ends with the status OK. */
export async function* answersOf(call: ClientHttp2Stream): AsyncGenerator<Buffer> {
  const assertOk = watchStatus(call);
  yield* messagesOf(call);
  assertOk();
}

function watchStatus(call: ClientHttp2Stream): () => void {
  const end: IncomingHttpHeaders = {};
  for (const event of ['response', 'trailers'])
    call.on(event, (headers: IncomingHttpHeaders) => Object.assign(end, headers));
  return () => {
    const { 'grpc-status': status = UNAVAILABLE, 'grpc-message': message = CUT_OFF } = end;
    if (status !== '0') throw new GrpcError(String(status), decodeURIComponent(String(message)));
  };
}

/** An API server recognizes etcd's errors by their status and exact text, and retries a read that was `Unavailable`. */
export function trailersOf(error?: Error): OutgoingHttpHeaders {
  if (!error) return { 'grpc-status': '0' };
  return {
    'grpc-status': error instanceof GrpcError ? error.status : UNAVAILABLE,
    'grpc-message': encodeURIComponent(error.message),
  };
}
