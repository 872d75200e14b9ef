import {
  createServer as createPlainServer,
  type IncomingMessage,
  type RequestListener,
  type ServerResponse,
} from 'node:http';
import { createServer, type Server } from 'node:https';
import { isIPv6 } from 'node:net';
import { pollUntil } from '@ebbtide/concurrency';
import { serveStun } from '@ebbtide/mesh';
import type { Credential } from '@ebbtide/pki';
import { EbbtideError, HTTP_STATUS_OF } from '@ebbtide/sdk';
import { counter, Log } from '@ebbtide/service';
import { listen } from '@ebbtide/sockets';
import { Injectable } from '@nestjs/common';
import { ApiProxy } from '../api-proxy/api-proxy';
import { rawHead } from '../api-proxy/proxy';
import { isForApiProxy } from '../api-proxy/route';
import { Balancers } from '../balancing/balancers';
import { readPair, reloadOnChange } from '../certificate-files';
import { ConsoleFiles, isCrossSite } from '../console/files';
import { Egress } from '../egress/egress';
import { IngressListeners } from '../ingress/ingress-listeners';
import { Tunnels } from '../nodes/tunnels';
import { PublicCertificate } from '../public-certificate/public-certificate';
import { ConnectionLimiter } from '../rate-limits/connection-limiter';
import { GatewaySettings } from '../settings';

/** Longer than any client's idle timeout, so that none sends a request on a connection that we are closing. */
const KEEP_ALIVE_MS = 120_000;
/** A shutdown does not wait for watches and followed logs: they never finish, and their clients reconnect. */
const LONG_RUNNING = /[?&](watch|follow)=(true|1)\b|^\/v1\/events$/;

/** Replaces Node's `requestTimeout`, which can't exempt a route. The upload of a restore or a layer is ended only if it stalls. */
const REQUEST_LIMIT_MS = 300_000;
const UPLOAD = /^\/v1\/clusters\/[^/]+\/(restore|image-loads\/[^/]+\/blobs\/[^/]+)$/;

const LIMITS = {
  requestTimeout: 0,
  maxHeaderSize: 16_384,
  headersTimeout: 20_000,
  handshakeTimeout: 20_000,
  connectionsCheckingInterval: 5_000,
};

const requests = counter('requests_total', 'Requests that have ended', ['surface', 'status']);

/** Opens all of the gateway's ports, and routes public requests to the API proxy, the console or the HTTP API. */
@Injectable()
export class Listeners {
  private readonly servers: Server[] = [];
  private readonly connections: ConnectionLimiter;
  private readonly console = new ConsoleFiles();
  private unfinished = 0;
  private draining = false;

  constructor(
    private readonly settings: GatewaySettings,
    private readonly apiProxy: ApiProxy,
    private readonly tunnels: Tunnels,
    private readonly egress: Egress,
    private readonly balancers: Balancers,
    private readonly ingress: IngressListeners,
    private readonly certificate: PublicCertificate,
    private readonly log: Log,
  ) {
    this.connections = new ConnectionLimiter(settings.connectionsPerAddress);
  }

  /** Opens the listeners. Returns a function that drains them. */
  async open(routes: RequestListener): Promise<() => Promise<unknown>> {
    const api: RequestListener = (request, response) => {
      if (this.console.serve(request, response)) return;
      if (!isCrossSite(request)) return routes(request, response);
      refuse(response, new EbbtideError('forbidden', 'A page of another site may not call this gateway.'));
    };
    const { guestListen, tunnelListen, egressListen, consolePort } = this.settings;
    await listen(this.tunnels.server, tunnelListen);
    // STUN listens on IPv4, because nodes connect directly to each other only over IPv4.
    if (!this.settings.stunAddress)
      await serveStun(isIPv6(tunnelListen.host) ? { ...tunnelListen, host: '0.0.0.0' } : tunnelListen);
    await this.balancers.open();
    await this.ingress.open();
    await listen(await this.egress.createServer(), egressListen);
    if (guestListen) await listen(this.publicServer(api), guestListen);
    if (consolePort) {
      const server = createPlainServer(LIMITS, limitSending).on('request', api);
      await listen(server, { host: '127.0.0.1', port: consolePort });
    }
    await listen(this.publicServer(api), this.settings.listen);
    reloadOnChange(
      this.certificateFiles,
      (pair) =>
        this.servers.forEach((server) =>
          server.setSecureContext({ ...pair, ...this.certificate.tlsOptions }),
        ),
      this.log,
    );
    return () => this.drain();
  }

  /** Tunnels stay open until the process exits, since an unfinished request may be using one. */
  private drain(): Promise<unknown> {
    this.draining = true;
    this.balancers.stopListening();
    this.ingress.stop();
    this.tunnels.stopListening();
    for (const server of this.servers) server.close();
    return pollUntil(() => this.unfinished + this.ingress.unfinished === 0, {
      timeoutMs: this.settings.drainTimeoutMs,
    });
  }

  /** Requests for the API proxy bypass Nest, so that they are streamed and never parsed. */
  private publicServer(api: RequestListener): Server {
    const server = createServer(
      {
        ...readPair(this.certificateFiles),
        ...this.certificate.tlsOptions,
        ...LIMITS,
        keepAliveTimeout: KEEP_ALIVE_MS,
      },
      (request, response) => {
        limitSending(request, response);
        const forApiProxy = isForApiProxy(request.url ?? '', request.headers.authorization);
        this.track(request, response, forApiProxy ? 'front' : 'api');
        if (this.connections.isOverLimit(request.socket)) this.refuseOverLimit(response);
        else if (forApiProxy) void this.apiProxy.serve(request, response);
        else api(request, response);
      },
    ).on('upgrade', (request, socket, head) => {
      if (!this.connections.isOverLimit(request.socket)) void this.apiProxy.upgrade(request, socket, head);
      else socket.on('error', () => socket.destroy()).end(rawHead(429, { connection: 'close' }));
    });
    this.connections.count(server);
    this.servers.push(server);
    return server;
  }

  private refuseOverLimit(response: ServerResponse): void {
    response.setHeader('retry-after', '1').setHeader('connection', 'close');
    refuse(
      response,
      new EbbtideError('too-many', `One address may have at most ${this.connections.limit} connections.`),
    );
  }

  private track({ url = '' }: IncomingMessage, response: ServerResponse, surface: 'front' | 'api'): void {
    const weight = LONG_RUNNING.test(url) ? 0 : 1;
    this.unfinished += weight;
    if (this.draining) response.shouldKeepAlive = false;
    response.once('close', () => {
      this.unfinished -= weight;
      requests.inc({
        surface,
        status: response.headersSent ? `${Math.floor(response.statusCode / 100)}xx` : 'none',
      });
    });
  }

  private get certificateFiles(): Credential {
    return { cert: this.settings.tlsCert, key: this.settings.tlsKey };
  }
}

function limitSending(request: IncomingMessage, response: ServerResponse): void {
  const { headers, url = '' } = request;
  if (!(headers['content-length'] ?? headers['transfer-encoding'])) return;
  // A refused upload is read to its end so that the client receives the error, but then the time limit applies.
  const isExempt = (): boolean => UPLOAD.test(url) && !response.writableEnded && !request.socket.destroyed;
  const timer = setTimeout(() => {
    if (isExempt()) timer.refresh();
    else if (!request.complete) request.socket.destroy();
  }, REQUEST_LIMIT_MS).unref();
  request.once('close', () => clearTimeout(timer));
}

function refuse(response: ServerResponse, error: EbbtideError): void {
  response
    .writeHead(HTTP_STATUS_OF[error.code], { 'content-type': 'application/json' })
    .end(JSON.stringify({ error }));
}
