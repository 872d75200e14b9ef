import type { Server, Socket } from 'node:net';
import ipaddr from 'ipaddr.js';
import { Groups } from '../groups';

/** This many connections over the limit get a 429 response. Any more are closed at once, which saves the TLS handshake. */
const MAX_OVER_LIMIT = 20;
const OVER_LIMIT_TIMEOUT_MS = 5_000;

/** The key under which an address is rate-limited. All addresses of an IPv6 /64 count as one client. */
export function clientOf(address = ''): string {
  if (!address.includes(':')) return address;
  const parsed = ipaddr.process(address);
  return parsed instanceof ipaddr.IPv6 ? parsed.parts.slice(0, 4).join(':') : parsed.toString();
}

/** Limits the number of connections from each client address. */
export class ConnectionLimiter {
  private readonly sockets = new Groups<Socket>();
  private readonly overLimit = new Set<string>();

  constructor(readonly limit: number) {}

  count(server: Server, isCounted?: (socket: Socket) => boolean): void {
    server.prependListener('connection', (socket: Socket) => {
      if (isCounted?.(socket) === false) return;
      const [client, key] = [clientOf(socket.remoteAddress), keyOf(socket)];
      const count = this.sockets.count(client) + 1;
      if (count > this.limit + MAX_OVER_LIMIT) return void socket.destroy();
      socket.once('close', this.sockets.add(client, socket));
      if (count <= this.limit) return;
      const timer = setTimeout(() => socket.destroy(), OVER_LIMIT_TIMEOUT_MS);
      this.overLimit.add(key);
      socket.once('close', () => {
        clearTimeout(timer);
        this.overLimit.delete(key);
      });
    });
  }

  /** Also works for the TLS socket that wraps a counted TCP socket. */
  isOverLimit(socket: Socket): boolean {
    return this.overLimit.size > 0 && this.overLimit.has(keyOf(socket));
  }
}

function keyOf({ remoteAddress, remotePort }: Socket): string {
  return `${remoteAddress ?? ''} ${remotePort ?? 0}`;
}
