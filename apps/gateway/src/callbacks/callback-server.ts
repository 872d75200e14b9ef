import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import type { Duplex } from 'node:stream';

/** Longer than an API server keeps an idle connection, so that none sends into one that we are closing. */
const KEEP_ALIVE_MS = 120_000;

/** An HTTP server with no port. It gets its streams from the egress proxy, which knows whose API server calls. */
export class CallbackServer {
  private readonly clusterIds = new WeakMap<Duplex, string>();
  private readonly server: Server;

  constructor(serve: (clusterId: string, request: IncomingMessage, response: ServerResponse) => void) {
    this.server = createServer({ keepAliveTimeout: KEEP_ALIVE_MS }, (request, response) =>
      serve(this.clusterIds.get(request.socket) ?? '', request, response),
    );
  }

  accept(clusterId: string, stream: Duplex): void {
    this.clusterIds.set(stream, clusterId);
    this.server.emit('connection', stream);
  }
}
