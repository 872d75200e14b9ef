import { createServer, type Http2Server, type ServerHttp2Stream } from 'node:http2';
import { buffer } from 'node:stream/consumers';
import { messageOf } from '@ebbtide/sdk';
import type { Root } from 'protobufjs';

// A minimal gRPC server. The kubelet makes only uncompressed unary calls, and a library would cost a third of the
// agent's memory.

export const GRPC = {
  ok: 0,
  invalidArgument: 3,
  notFound: 5,
  failedPrecondition: 9,
  unimplemented: 12,
  internal: 13,
} as const;
/** Each message starts with a compression flag and its length. */
const PREFIX_BYTES = 5;

export class GrpcError extends Error {
  constructor(
    readonly code: number,
    message: string,
  ) {
    super(message);
  }
}

/** Handlers by method name. Each takes the message `<method>Request` and returns `<method>Response`. */
export type Methods = Record<string, (request: never) => object | Promise<object>>;

export function createGrpcServer(messages: Root, methods: Methods): Http2Server {
  const call = async (name: string, stream: ServerHttp2Stream): Promise<Buffer> => {
    const method = Object.hasOwn(methods, name) ? methods[name] : undefined;
    if (!method) throw new GrpcError(GRPC.unimplemented, `There is no method ${name}.`);
    const [input, output] = [messages.lookupType(`${name}Request`), messages.lookupType(`${name}Response`)];
    // The stream must outlive its request, to carry the answer.
    const body = await buffer(stream.iterator({ destroyOnReturn: false }));
    const request = input.toObject(input.decode(body.subarray(PREFIX_BYTES)), {
      longs: Number,
      defaults: true,
    });
    const message = output.encode(output.fromObject(await method(request as never))).finish();
    const prefix = Buffer.alloc(PREFIX_BYTES);
    prefix.writeUInt32BE(message.length, 1);
    return Buffer.concat([prefix, message]);
  };
  return createServer().on('stream', (stream: ServerHttp2Stream, headers) => {
    stream.on('error', () => stream.destroy());
    call(headers[':path']?.split('/').at(-1) ?? '', stream).then(
      (body) => answer(stream, GRPC.ok, '', body),
      (error: unknown) =>
        answer(stream, error instanceof GrpcError ? error.code : GRPC.internal, messageOf(error)),
    );
  });
}

function answer(
  stream: ServerHttp2Stream,
  status: number,
  message: string,
  body: Buffer = Buffer.alloc(0),
): void {
  // The kubelet has stopped waiting.
  if (stream.destroyed || stream.closed) return;
  stream.respond({ ':status': 200, 'content-type': 'application/grpc' }, { waitForTrailers: true });
  const trailers = {
    'grpc-status': status,
    'grpc-message': encodeURI(message.slice(0, 1_000).toWellFormed()),
  };
  stream.once('wantTrailers', () => stream.sendTrailers(trailers)).end(body);
}
