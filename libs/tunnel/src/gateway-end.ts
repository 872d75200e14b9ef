import { randomUUID } from 'node:crypto';
import {
  createSecureServer,
  type Http2SecureServer,
  type IncomingHttpHeaders,
  type ServerHttp2Session,
  type ServerHttp2Stream,
} from 'node:http2';
import type { Duplex } from 'node:stream';
import type { TLSSocket } from 'node:tls';
import { endSoon, HEADERS, PATHS, SESSION_OPTIONS, tend, type DialRequest } from './protocol';
import { splice } from './splice';

export interface TunnelHandlers {
  /** Whether the node that a certificate names may hold a tunnel now. */
  admits(identity: string): boolean;
  /** A connection to that node's API server. */
  openApiServer(identity: string): Duplex | undefined;
  opened?(identity: string): void;
  /** Not for a tunnel that a newer one has replaced. */
  closed?(identity: string): void;
}

const DIAL_TIMEOUT_MS = 10_000;

/** The gateway's end of all tunnels. A node is known by the common name of its certificate. */
export class TunnelServer {
  readonly server: Http2SecureServer;
  private readonly tunnels = new Map<string, Tunnel>();

  constructor(
    tls: { ca: string; cert: string; key: string },
    private readonly handlers: TunnelHandlers,
  ) {
    const options = {
      ...SESSION_OPTIONS,
      ...tls,
      requestCert: true,
      rejectUnauthorized: true,
      noDelay: true,
      handshakeTimeout: 10_000,
    };
    this.server = createSecureServer(options).on('session', (session) => this.accept(session));
  }

  get count(): number {
    return this.tunnels.size;
  }

  holds(identity: string): boolean {
    return this.tunnels.has(identity);
  }

  /** A stream to a port on the node's loopback interface. */
  async dial(identity: string, port: number): Promise<Duplex> {
    if (!Number.isInteger(port) || port < 1 || port > 65_535) throw new Error(`${port} is not a port`);
    const tunnel = this.tunnels.get(identity);
    if (!tunnel) throw new Error('the node has no tunnel');
    return tunnel.dial(port);
  }

  /** Ends a node's tunnel and every stream in it. */
  cut(identity: string): void {
    this.tunnels.get(identity)?.session.destroy();
  }

  private accept(session: ServerHttp2Session): void {
    session.on('error', () => session.destroy());
    const identity = (session.socket as TLSSocket).getPeerCertificate().subject?.CN;
    if (typeof identity !== 'string' || !this.handlers.admits(identity)) return session.destroy();
    this.cut(identity);
    const tunnel = new Tunnel(session, () => this.handlers.openApiServer(identity));
    this.tunnels.set(identity, tunnel);
    session.once('close', () => {
      if (this.tunnels.get(identity) === tunnel && this.tunnels.delete(identity))
        this.handlers.closed?.(identity);
    });
    this.handlers.opened?.(identity);
  }
}

class Tunnel {
  private readonly control = Promise.withResolvers<ServerHttp2Stream>();
  private readonly dials = new Map<string, PromiseWithResolvers<Duplex>>();

  constructor(
    readonly session: ServerHttp2Session,
    private readonly openApiServer: () => Duplex | undefined,
  ) {
    tend(session);
    session.on('stream', (stream, headers) => this.route(stream, headers));
    session.once('close', () => this.dials.forEach(({ reject }) => reject(new Error('the tunnel closed'))));
  }

  async dial(port: number): Promise<Duplex> {
    const request: DialRequest = { id: randomUUID(), port };
    const answer = Promise.withResolvers<Duplex>();
    const timer = setTimeout(() => answer.reject(new Error('the node did not answer')), DIAL_TIMEOUT_MS);
    this.dials.set(request.id, answer);
    void this.control.promise.then((control) => control.write(`${JSON.stringify(request)}\n`));
    try {
      return await answer.promise;
    } finally {
      clearTimeout(timer);
      this.dials.delete(request.id);
    }
  }

  private route(stream: ServerHttp2Stream, headers: IncomingHttpHeaders): void {
    stream.on('error', () => stream.destroy());
    // The node is a stranger's, and may reset a stream as soon as it opens it.
    if (stream.destroyed || stream.closed) return;
    const respond = (status: number): void =>
      stream.respond({ ':status': status }, { endStream: status !== 200 });
    switch (headers[':path']) {
      case PATHS.control:
        respond(200);
        stream.once('close', () => endSoon(this.session));
        return this.control.resolve(stream);
      case PATHS.apiServer: {
        const upstream = this.openApiServer();
        respond(upstream ? 200 : 503);
        return upstream ? splice(stream, upstream) : stream.close();
      }
      case PATHS.answer: {
        const id = String(headers[HEADERS.dial]);
        const dial = this.dials.get(id);
        const failure = headers[HEADERS.failure];
        this.dials.delete(id);
        if (dial && failure === undefined) {
          respond(200);
          return dial.resolve(stream);
        }
        dial?.reject(
          new Error(`the node could not connect: ${String(failure).replace(/\W/g, '').slice(0, 32)}`),
        );
        return stream.close();
      }
      default:
        respond(404);
        return stream.close();
    }
  }
}
