import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import type { Duplex } from 'node:stream';
import { createSecureContext, TLSSocket, type SecureContext, type SecureContextOptions } from 'node:tls';
import type { ListenerCertificate } from '@ebbtide/keys';

/** Longer than an API server's idle timeout, so that it never sends a request on a connection that we are closing. */
const KEEP_ALIVE_MS = 120_000;

/**
 * An HTTP server without a port. The egress proxy passes it connections from tenant API servers, with their cluster's
 * id.
 */
export class CallbackServer {
  private readonly clusterIds = new WeakMap<Duplex, string>();
  private readonly server: Server;
  private secureContext: SecureContext | undefined;

  constructor(serve: (clusterId: string, request: IncomingMessage, response: ServerResponse) => void) {
    this.server = createServer({ keepAliveTimeout: KEEP_ALIVE_MS }, (request, response) =>
      serve(this.clusterIds.get(request.socket) ?? '', request, response),
    );
  }

  /** An API server requires TLS to a registered webhook or aggregated API, even inside its TLS to the egress proxy. */
  async useTls(certificate: ListenerCertificate): Promise<void> {
    const setSecureContext = ({ cert, key }: SecureContextOptions): void =>
      void (this.secureContext = createSecureContext({ cert, key }));
    setSecureContext(await certificate.issue());
    certificate.keepFresh({ setSecureContext });
  }

  accept(clusterId: string, socket: TLSSocket): void {
    const { secureContext } = this;
    const stream = secureContext ? new TLSSocket(socket, { isServer: true, secureContext }) : socket;
    this.clusterIds.set(stream, clusterId);
    this.server.emit('connection', stream);
  }
}
