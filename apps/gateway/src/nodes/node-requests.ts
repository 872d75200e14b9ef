import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import { Hosting } from '@ebbtide/hosting';
import { DURABLE, EbbtideError, isHeld, rentalUid } from '@ebbtide/sdk';
import { answerJson, refuseUpgrade } from '@ebbtide/volumes';
import { Injectable } from '@nestjs/common';
import { Groups } from '../groups';
import { Tunnels } from './tunnels';

const SILENCE_LIMIT_MS = 60_000;
const MAX_CONNECTIONS_A_NODE = 4 * DURABLE.perNode;

/** Each handler gets the uid of the calling node's NodeClaim. */
export interface NodeRoute {
  request(nodeClaim: string, request: IncomingMessage, response: ServerResponse): void;
  upgrade?(nodeClaim: string, request: IncomingMessage, socket: Socket): void;
}

/**
 * Serves the HTTP requests that nodes send to the tunnel port, with their tunnel's certificate. Each request has its
 * own connection, so that volumes and images never delay a kubelet.
 */
@Injectable()
export class NodeRequests {
  /** By the prefix of their paths. */
  readonly routes = new Map<string, NodeRoute>();
  /** By the uid of each node's NodeClaim. */
  private readonly connections = new Groups<Socket>();
  private readonly callers = new WeakMap<Socket, string>();

  constructor(hosting: Hosting, tunnels: Tunnels) {
    const used = new WeakSet<Socket>();
    const server = createServer((request, response) => {
      // Pipelined requests would get past the limit on a node's connections.
      if (used.has(request.socket)) return void request.socket.destroy();
      used.add(request.socket);
      response.shouldKeepAlive = false;
      const route = this.routeOf(request);
      if (route) route.request(this.callers.get(request.socket) ?? '', request, response);
      else answerJson(response, Promise.reject(noSuchRoute()));
    }).on('upgrade', (request: IncomingMessage, socket: Socket) => {
      socket.on('error', () => socket.destroy());
      const route = this.routeOf(request);
      if (route?.upgrade) route.upgrade(this.callers.get(socket) ?? '', request, socket);
      else refuseUpgrade(socket, noSuchRoute());
    });
    tunnels.onPlainConnection = (nodeClaim, socket) => {
      if (this.connections.count(nodeClaim) >= MAX_CONNECTIONS_A_NODE) return void socket.destroy();
      socket.once('close', this.connections.add(nodeClaim, socket));
      this.callers.set(socket, nodeClaim);
      server.emit('connection', socket);
      socket.setTimeout(SILENCE_LIMIT_MS, () => socket.destroy());
    };
    // A volume's server closes a released node's connections too, so the safety of volumes does not depend on this.
    hosting.nodeClaims.onChange((claim, { deleted }) => {
      if (deleted || !isHeld(claim))
        for (const socket of this.connections.of(rentalUid(claim))) socket.destroy();
    });
  }

  private routeOf({ url = '' }: IncomingMessage): NodeRoute | undefined {
    return this.routes.entries().find(([prefix]) => url.startsWith(prefix))?.[1];
  }
}

function noSuchRoute(): EbbtideError {
  return new EbbtideError('not-found', 'There is no such route.');
}
