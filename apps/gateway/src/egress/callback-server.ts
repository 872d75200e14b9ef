import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import type { Duplex } from 'node:stream';
import { createSecureContext, TLSSocket, type SecureContext, type SecureContextOptions } from 'node:tls';
import type { ListenerCertificate } from '@ebbtide/keys';
import { messageOf } from '@ebbtide/sdk';
import { failureStatus } from '../failure-status';

/** Longer than an API server's idle timeout, so that it never sends a request on a connection that we are closing. */
const KEEP_ALIVE_MS = 120_000;

/** Returns the JSON body of the response to a call from that cluster's API server. */
export type Callback = (
  clusterId: string,
  request: IncomingMessage,
  response: ServerResponse,
) => Promise<object>;

/** An HTTP server without a port. The egress proxy passes it connections from tenants' API servers. */
export class CallbackServer {
  private readonly clusterIds = new WeakMap<Duplex, string>();
  private readonly server: Server;
  private secureContext: SecureContext | undefined;

  /** `codeOf` gives the HTTP status for an error of the callback. */
  constructor(callback: Callback, codeOf: (error: unknown) => number = () => 500) {
    this.server = createServer({ keepAliveTimeout: KEEP_ALIVE_MS }, (request, response) => {
      const send = (code: number, body: object): void =>
        void response.writeHead(code, { 'content-type': 'application/json' }).end(JSON.stringify(body));
      callback(this.clusterIds.get(request.socket) ?? '', request, response).then(
        (body) => send(200, body),
        (error: unknown) => send(codeOf(error), failureStatus(codeOf(error), messageOf(error))),
      );
    });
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
