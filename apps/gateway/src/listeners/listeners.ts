import { readFileSync, watchFile } from 'node:fs';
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
import { isPair, type Credential } from '@ebbtide/pki';
import { EbbtideError, HTTP_STATUS_OF } from '@ebbtide/sdk';
import { counter, Log } from '@ebbtide/service';
import { listen } from '@ebbtide/sockets';
import { Injectable } from '@nestjs/common';
import { Balancers } from '../balancing/balancers';
import { ConsoleFiles, isCrossSite } from '../console/files';
import { Front } from '../api-proxy/front';
import { rawHead } from '../api-proxy/proxy';
import { isForFront } from '../api-proxy/route';
import { Egress } from '../egress/egress';
import { Tunnels } from '../nodes/tunnels';
import { Connections } from '../rate-limits/connections';
import { GatewaySettings } from '../settings';

/** Longer than any client keeps an idle connection, so that none sends into one that we are closing. */
const KEEP_ALIVE_MS = 120_000;
/** They have no end to wait for, and their clients open them again. */
const ENDLESS = /[?&](watch|follow)=(true|1)\b|^\/v1\/events$/;

/** Node's own limit on sending a request can't spare one route, so it is kept here. A restore ends only if it stalls. */
const REQUEST_LIMIT_MS = 300_000;
const RESTORE = /^\/v1\/clusters\/[^/]+\/restore$/;

const LIMITS = {
  requestTimeout: 0,
  maxHeaderSize: 16_384,
  headersTimeout: 20_000,
  handshakeTimeout: 20_000,
  connectionsCheckingInterval: 5_000,
};

const requests = counter('requests_total', 'Requests that have ended', ['surface', 'status']);

/** The gateway's ports. */
@Injectable()
export class Listeners {
  private readonly servers: Server[] = [];
  private readonly connections: Connections;
  private readonly console = new ConsoleFiles();
  private unfinished = 0;
  private draining = false;

  constructor(
    private readonly settings: GatewaySettings,
    private readonly front: Front,
    private readonly tunnels: Tunnels,
    private readonly egress: Egress,
    private readonly balancers: Balancers,
    private readonly log: Log,
  ) {
    this.connections = new Connections(settings.connectionsPerAddress);
  }

  /** Returns the way to drain them. */
  async open(routes: RequestListener): Promise<() => Promise<unknown>> {
    const api: RequestListener = (request, response) => {
      if (this.console.serve(request, response)) return;
      if (!isCrossSite(request)) return routes(request, response);
      refuse(response, new EbbtideError('forbidden', 'A page of another site may not call this gateway.'));
    };
    const {
      listen: main,
      guestListen,
      tunnelListen,
      egressListen,
      consolePort,
      tlsCert,
      tlsKey,
    } = this.settings;
    await listen(this.tunnels.server, tunnelListen);
    // Nodes' direct paths are over IPv4.
    if (!this.settings.stunAddress)
      await serveStun(isIPv6(tunnelListen.host) ? { ...tunnelListen, host: '0.0.0.0' } : tunnelListen);
    await this.balancers.open();
    await listen(await this.egress.createServer(), egressListen);
    if (guestListen) await listen(this.publicServer(api), guestListen);
    if (consolePort)
      await listen(
        createPlainServer(
          LIMITS,
          (request, response) => (limitSending(request, response), api(request, response)),
        ),
        { host: '127.0.0.1', port: consolePort },
      );
    await listen(this.publicServer(api), main);
    for (const path of [tlsCert, tlsKey])
      watchFile(path, { persistent: false }, () => this.renewCertificate());
    return () => this.drain();
  }

  /** Tunnels stay to the end, since an unfinished request may lead through one. */
  private drain(): Promise<unknown> {
    this.draining = true;
    this.balancers.stopListening();
    this.tunnels.stopListening();
    for (const server of this.servers) server.close();
    return pollUntil(() => this.unfinished === 0, { timeoutMs: this.settings.drainTimeoutMs });
  }

  /** The front's traffic passes Nest by: it is streamed, never parsed. */
  private publicServer(api: RequestListener): Server {
    const server = createServer(
      { ...this.certificate(), ...LIMITS, keepAliveTimeout: KEEP_ALIVE_MS },
      (request, response) => {
        limitSending(request, response);
        const forFront = isForFront(request.url ?? '', request.headers.authorization);
        this.track(request, response, forFront ? 'front' : 'api');
        if (this.connections.isSurplus(request.socket)) this.turnAway(response);
        else if (forFront) void this.front.serve(request, response);
        else api(request, response);
      },
    ).on('upgrade', (request, socket, head) => {
      if (!this.connections.isSurplus(request.socket)) void this.front.upgrade(request, socket, head);
      else socket.on('error', () => socket.destroy()).end(rawHead(429, { connection: 'close' }));
    });
    this.connections.count(server);
    this.servers.push(server);
    return server;
  }

  private turnAway(response: ServerResponse): void {
    response.setHeader('retry-after', '1').setHeader('connection', 'close');
    refuse(
      response,
      new EbbtideError('too-many', `One address may have at most ${this.connections.limit} connections.`),
    );
  }

  private track({ url = '' }: IncomingMessage, response: ServerResponse, surface: 'front' | 'api'): void {
    const weight = ENDLESS.test(url) ? 0 : 1;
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

  private certificate(): Credential {
    return {
      cert: readFileSync(this.settings.tlsCert, 'utf8'),
      key: readFileSync(this.settings.tlsKey, 'utf8'),
    };
  }

  /** The two files may be replaced one after the other, so the old pair serves until they match again. */
  private renewCertificate(): void {
    try {
      const fresh = this.certificate();
      if (!isPair(fresh)) throw new Error('the key is not that of the certificate');
      for (const server of this.servers) server.setSecureContext(fresh);
      this.log.info({}, 'The public certificate was read again');
    } catch (error) {
      this.log.warn(
        { error: (error as Error).message },
        'The public certificate changed, and is not used yet',
      );
    }
  }
}

function limitSending(request: IncomingMessage, response: ServerResponse): void {
  const { headers, url = '' } = request;
  if (!(headers['content-length'] ?? headers['transfer-encoding'])) return;
  // An upload that was refused is read to its end, so that its sender gets the answer, but not for ever.
  const isExempt = (): boolean => RESTORE.test(url) && !response.writableEnded && !request.socket.destroyed;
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
