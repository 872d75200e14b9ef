import { randomUUID } from 'node:crypto';
import {
  createSecureServer,
  type Http2SecureServer,
  type IncomingHttpHeaders,
  type ServerHttp2Session,
  type ServerHttp2Stream,
} from 'node:http2';
import { Server } from 'node:net';
import type { Duplex } from 'node:stream';
import type { TLSSocket } from 'node:tls';
import type { HostPort } from '@ebbtide/sockets';
import { skipEmptyWrites } from './empty-writes';
import { watchClosing, type Closing } from './closing';
import {
  CHANNELS,
  DIAL_TIMEOUT_MS,
  destroySoon,
  HEADERS,
  pathOfChannel,
  PATHS,
  SESSION_OPTIONS,
  keepSessionAlive,
  type Channel,
  type DialRequest,
  type Lane,
} from './protocol';
import { refusedByNode } from './refusal';
import { splice } from './splice';

export interface TunnelHandlers {
  /** Whether the node that a certificate names may hold a tunnel now. */
  admits(identity: string): boolean;
  /** A connection to that node's API server. */
  openApiServer(identity: string): Duplex | undefined;
  /** A tunnel has at most one stream of each channel. */
  channel?(identity: string, channel: Channel, stream: Duplex): void;
  /** Takes a node's connection that offered no ALPN protocol, and so is not a tunnel. */
  plain?(identity: string, socket: TLSSocket): void;
  opened?(identity: string, lane: Lane): void;
  /** Not called for a tunnel that a newer one has replaced. */
  closed?(identity: string, lane: Lane): void;
}

/** How long a node has to open its control stream. */
const CONTROL_STREAM_TIMEOUT_MS = 10_000;
/** The most bytes of dial requests that may wait for a node to read them. */
const MAX_CONTROL_BYTES = 2 ** 20;
const MAX_CLOSINGS = 1_000;

/** The gateway's end of all tunnels. A node is known by the common name of its certificate. */
export class TunnelServer {
  readonly server: Http2SecureServer;
  private readonly tunnels: Record<Lane, Map<string, Tunnel>> = { main: new Map(), bulk: new Map() };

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
      // Each connection that a pod resets becomes a reset stream, and by default a thousand of those would end the
      // tunnel.
      streamResetBurst: 1_000_000,
      streamResetRate: 100_000,
    };
    this.server = createSecureServer(options)
      .on('session', (session) => this.accept(session))
      .on('unknownProtocol', (socket: TLSSocket) => {
        const identity = this.admitted(socket.on('error', () => socket.destroy()));
        if (identity && handlers.plain) handlers.plain(identity, socket);
        else socket.destroy();
      });
  }

  /** Avoids the HTTP/2 server's own `close`, which would refuse new streams in the open tunnels. */
  stopListening(): void {
    Server.prototype.close.call(this.server);
  }

  get count(): number {
    return this.tunnels.main.size;
  }

  holds(identity: string, lane: Lane = 'main'): boolean {
    return this.tunnels[lane].has(identity);
  }

  /** Opens a stream to an address, which the node connects to. */
  async dial(identity: string, target: HostPort, lane: Lane = 'main'): Promise<Duplex> {
    const { port } = target;
    if (!Number.isInteger(port) || port < 1 || port > 65_535) throw new Error(`${port} is not a port`);
    const tunnel = this.tunnels[lane].get(identity);
    if (!tunnel) throw new Error('the node has no tunnel');
    return tunnel.dial(target);
  }

  /** Ends a node's tunnel and every stream in it. */
  cut(identity: string, lane: Lane = 'main'): void {
    this.tunnels[lane].get(identity)?.session.destroy();
  }

  private admitted(socket: TLSSocket): string | undefined {
    const identity = socket.getPeerCertificate().subject?.CN;
    return typeof identity === 'string' && this.handlers.admits(identity) ? identity : undefined;
  }

  private accept(session: ServerHttp2Session): void {
    session.on('error', () => session.destroy());
    const identity = this.admitted(session.socket as TLSSocket);
    if (!identity) return session.destroy();
    const silence = setTimeout(() => session.destroy(), CONTROL_STREAM_TIMEOUT_MS).unref();
    session.once('stream', (control, headers) => {
      clearTimeout(silence);
      control.on('error', () => control.destroy());
      const isOpen = !control.destroyed && !control.closed;
      if (!isOpen || headers[':path'] !== PATHS.control || !this.handlers.admits(identity))
        return destroySoon(session);
      this.register(identity, headers[HEADERS.lane] === 'bulk' ? 'bulk' : 'main', session, control);
    });
  }

  private register(
    identity: string,
    lane: Lane,
    session: ServerHttp2Session,
    control: ServerHttp2Stream,
  ): void {
    const tunnels = this.tunnels[lane];
    const replaced = tunnels.get(identity);
    if (replaced) destroySoon(replaced.session);
    const tunnel = new Tunnel(identity, session, control, this.handlers);
    tunnels.set(identity, tunnel);
    session.once('close', () => {
      if (tunnels.get(identity) === tunnel && tunnels.delete(identity))
        this.handlers.closed?.(identity, lane);
    });
    this.handlers.opened?.(identity, lane);
  }
}

class Tunnel {
  private readonly dials = new Map<string, PromiseWithResolvers<Duplex>>();
  private readonly channels = new Set<Channel>();
  /** The node's last reports of how pods closed connections, by dial id. */
  private readonly closings = new Map<string, Closing>();

  constructor(
    private readonly identity: string,
    readonly session: ServerHttp2Session,
    private readonly control: ServerHttp2Stream,
    private readonly handlers: TunnelHandlers,
  ) {
    keepSessionAlive(session);
    control.once('close', () => destroySoon(session)).respond({ ':status': 200 });
    session.on('stream', (stream, headers) => this.route(stream, headers));
    session.once('close', () => this.dials.forEach(({ reject }) => reject(new Error('the tunnel closed'))));
  }

  async dial({ host, port }: HostPort): Promise<Duplex> {
    if (!this.control.writable) throw new Error('the tunnel closed');
    if (this.control.writableLength > MAX_CONTROL_BYTES)
      throw new Error('the node is not reading its connection requests');
    const request: DialRequest = { id: randomUUID(), host, port };
    const answer = Promise.withResolvers<Duplex>();
    const timer = setTimeout(() => answer.reject(new Error('the node did not answer')), DIAL_TIMEOUT_MS);
    this.dials.set(request.id, answer);
    this.control.write(`${JSON.stringify(request)}\n`);
    try {
      return await answer.promise;
    } finally {
      clearTimeout(timer);
      this.dials.delete(request.id);
    }
  }

  private route(stream: ServerHttp2Stream, headers: IncomingHttpHeaders): void {
    stream.on('error', () => stream.destroy());
    // The node is untrusted, and may reset a stream as soon as it opens it.
    if (stream.destroyed || stream.closed) return;
    const respond = (status: number): void =>
      stream.respond({ ':status': status }, { endStream: status !== 200 });
    // A reset would make the stream's last frame invalid when it arrives, and Node ends a session after a thousand of those.
    const acknowledge = (): void => (stream.resume(), respond(204));
    const channel = CHANNELS.find((each) => pathOfChannel(each) === headers[':path']);
    if (channel && !this.channels.has(channel)) {
      this.channels.add(channel);
      respond(200);
      return this.handlers.channel?.(this.identity, channel, stream);
    }
    switch (headers[':path']) {
      case PATHS.apiServer: {
        const upstream = this.handlers.openApiServer(this.identity);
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
          watchClosing(stream, () => this.closings.get(id));
          skipEmptyWrites(stream);
          return dial.resolve(stream);
        }
        dial?.reject(refusedByNode(String(failure)));
        return failure === undefined ? stream.close() : acknowledge();
      }
      case PATHS.closing: {
        const id = String(headers[HEADERS.dial]).slice(0, 64);
        this.closings.set(id, headers[HEADERS.failure] === 'idle' ? 'idle' : 'reset');
        if (this.closings.size > MAX_CLOSINGS) this.closings.delete(this.closings.keys().next().value ?? '');
        return acknowledge();
      }
      default:
        respond(404);
        return stream.close();
    }
  }
}
