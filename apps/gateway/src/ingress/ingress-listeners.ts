import { createServer, ServerResponse, type IncomingMessage, type Server } from 'node:http';
import { createServer as createHttp2Server, type Http2Server, type ServerHttp2Session } from 'node:http2';
import type { AddressInfo, Server as NetServer, Socket } from 'node:net';
import { createSecureContext, createServer as createTlsServer } from 'node:tls';
import { Log } from '@ebbtide/service';
import { listen } from '@ebbtide/sockets';
import { Injectable } from '@nestjs/common';
import { Traffic } from '../activity/traffic';
import { stalledClients } from '../balancing/stalled-clients';
import { readPair, reloadOnChange } from '../certificate-files';
import { ConnectionLimiter } from '../rate-limits/connection-limiter';
import { GatewaySettings } from '../settings';
import { ANSWERS, send } from './answers';
import { Certificates } from './certificates';
import type { Exchange } from './exchange';
import { IngressProxy } from './ingress-proxy';

const HEADER_BYTES = 32 * 1_024;
const HEADERS_MS = 20_000;
/** Longer than the idle timeout of browsers and of cloud load balancers. */
const KEEP_ALIVE_MS = 120_000;
/** For each of the two ports. */
const MAX_CONNECTIONS = 20_000;
/** Without this, the quiet WebSocket of a client that has vanished would keep its cluster from hibernating. */
const TCP_KEEP_ALIVE = { keepAlive: true, keepAliveInitialDelay: 60_000 };
const MAX_STREAMS = 128;
const MAX_PIPELINED = 32;

/** Opens the HTTP and HTTPS ports of Ingresses. They are not the API's, so that no tenant's page shares its origin. */
@Injectable()
export class IngressListeners {
  /** The requests that a shutdown waits for. It does not wait for WebSockets, whose clients reconnect. */
  unfinished = 0;
  private readonly servers: NetServer[] = [];
  private readonly sessions = new Set<ServerHttp2Session>();
  private readonly pipelined = new WeakMap<Socket, number>();
  private stopReloading: (() => void) | undefined;
  private readonly connections: ConnectionLimiter;

  constructor(
    private readonly settings: GatewaySettings,
    private readonly proxy: IngressProxy,
    private readonly certificates: Certificates,
    private readonly traffic: Traffic,
    private readonly log: Log,
  ) {
    this.connections = new ConnectionLimiter(settings.connectionsPerAddress);
  }

  /** Resolves to the HTTPS port, unless the installation serves no Ingresses. */
  async open(): Promise<{ https: number } | undefined> {
    const { ingressListen, ingressTlsListen, ingressCert: cert, ingressKey: key } = this.settings;
    if (!ingressListen || !ingressTlsListen || !cert || !key) return;
    const [http1, http2] = [this.http1Server(), this.http2Server()];
    let wildcard = createSecureContext(readPair({ cert, key }));
    this.stopReloading = reloadOnChange(
      { cert, key },
      (pair) => (wildcard = createSecureContext(pair)),
      this.log,
    );
    // The server has no certificate of its own, so a client must name its host. Node would keep such a certificate
    // beside the host's if their keys were of different types, and OpenSSL could then choose the wrong one.
    const tls = createTlsServer({
      ALPNProtocols: ['h2', 'http/1.1'],
      SNICallback: (name, done) =>
        void this.certificates.forHost(name).then((context) => done(null, context ?? wildcard), done),
      handshakeTimeout: HEADERS_MS,
      noDelay: true,
      ...TCP_KEEP_ALIVE,
    });
    tls.on('secureConnection', (socket) =>
      (socket.alpnProtocol === 'h2' ? http2 : http1).emit('connection', socket),
    );
    tls.on('tlsClientError', (_, socket) => socket.destroy());
    // The HTTP/1.1 server also gets the decrypted connections, which have been counted already.
    this.connections.count(tls);
    this.connections.count(http1, (socket) => !('encrypted' in socket));
    for (const [server, address] of [
      [http1, ingressListen],
      [tls, ingressTlsListen],
    ] as const) {
      server.maxConnections = MAX_CONNECTIONS;
      await listen(server, address);
      this.servers.push(server);
    }
    return { https: (tls.address() as AddressInfo).port };
  }

  /** Accepts nothing new, and refuses what is held. */
  stop(): void {
    this.traffic.stopHolding();
    this.stopReloading?.();
    for (const server of this.servers.splice(0)) server.close();
    for (const session of this.sessions) session.close();
  }

  private http1Server(): Server {
    const options = {
      maxHeaderSize: HEADER_BYTES,
      headersTimeout: HEADERS_MS,
      requestTimeout: 0,
      connectionsCheckingInterval: 2_000,
      keepAliveTimeout: KEEP_ALIVE_MS,
      ...TCP_KEEP_ALIVE,
      // After an upgrade to h2c, a client could ask the pod for paths that no rule allows.
      shouldUpgradeCallback: ({ headers }: IncomingMessage) => headers.upgrade?.toLowerCase() === 'websocket',
    };
    const server = createServer(options, (request, response) => {
      if (this.servers.length === 0) response.shouldKeepAlive = false;
      if (response.socket) this.serve({ request, response });
      else this.queue(request, response);
    });
    server.on('connection', (socket) => stalledClients.add(socket));
    return server.on('upgrade', (request, socket: Socket, head) => {
      // A refusal, or a pod's answer that is not an upgrade, is an ordinary response and ends the connection.
      const response = new ServerResponse(request);
      response.shouldKeepAlive = false;
      socket.on('error', () => socket.destroy()).on('drain', () => response.emit('drain'));
      // A client may have sent this request before the response to its last one has ended.
      if ((socket as { _httpMessage?: unknown })._httpMessage) return void socket.destroy();
      response.once('finish', () => socket.destroySoon()).assignSocket(socket);
      this.serve({ request, response, upgrade: { socket, head } });
    });
  }

  /** A pipelined request waits for those before it. Until then Node would not report that its client has gone. */
  private queue(request: IncomingMessage, response: ServerResponse): void {
    const { socket } = request;
    const count = (change: number): number => {
      const waiting = (this.pipelined.get(socket) ?? 0) + change;
      this.pipelined.set(socket, waiting);
      return waiting;
    };
    if (count(1) > MAX_PIPELINED) return void socket.destroy();
    response.once('socket', () => (count(-1), process.nextTick(() => this.serve({ request, response }))));
  }

  private http2Server(): Http2Server {
    const settings = { maxConcurrentStreams: MAX_STREAMS, maxHeaderListSize: HEADER_BYTES };
    const server = createHttp2Server({ settings, maxSessionMemory: 32 }, (request, response) => {
      stalledClients.add(request.stream);
      // Node reports that the response to a HEAD request has closed only once it has been ended.
      if (request.method === 'HEAD') request.stream.once('close', () => response.end());
      this.serve({ request, response: response as unknown as Exchange['response'] });
    });
    return server.on('session', (session) => {
      // Frames other than requests do not keep a connection open.
      let open = 0;
      const timer = setTimeout(
        () => open > 0 || setImmediate(() => session.destroy()),
        KEEP_ALIVE_MS,
      ).unref();
      session.on('stream', (stream) => (open++, stream.once('close', () => (open--, timer.refresh()))));
      this.sessions.add(session.once('close', () => (clearTimeout(timer), this.sessions.delete(session))));
    });
  }

  private serve(exchange: Exchange): void {
    if (this.connections.isOverLimit(exchange.request.socket))
      return send(exchange, ANSWERS.tooManyConnections);
    if (!exchange.upgrade) {
      this.unfinished++;
      exchange.response.once('close', () => this.unfinished--);
    }
    void this.proxy.serve(exchange);
  }
}
