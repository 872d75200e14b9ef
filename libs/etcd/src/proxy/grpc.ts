import type { ClientHttp2Stream, IncomingHttpHeaders, OutgoingHttpHeaders } from 'node:http2';

const PREFIX_BYTES = 5;
const UNAVAILABLE = '14';

/** A call that ended with a status other than OK. */
export class GrpcError extends Error {
  constructor(
    readonly status: string,
    message: string,
  ) {
    super(message);
  }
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

/** Yields a call's response messages. Throws unless the call ends with the status OK. */
export async function* answersOf(call: ClientHttp2Stream): AsyncGenerator<Buffer> {
  const end: IncomingHttpHeaders = {};
  for (const event of ['response', 'trailers'])
    call.once(event, (headers: IncomingHttpHeaders) => Object.assign(end, headers));
  yield* messagesOf(call);
  const { 'grpc-status': status = UNAVAILABLE, 'grpc-message': message = 'etcd cut the call off' } = end;
  if (status !== '0') throw new GrpcError(String(status), decodeURIComponent(String(message)));
}

/** An API server recognizes etcd's errors by their status and exact text, and retries a read that was `Unavailable`. */
export function trailersOf(error?: Error): OutgoingHttpHeaders {
  if (!error) return { 'grpc-status': '0' };
  return {
    'grpc-status': error instanceof GrpcError ? error.status : UNAVAILABLE,
    'grpc-message': encodeURIComponent(error.message),
  };
}
