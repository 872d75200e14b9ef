import type { Server, Socket } from 'node:net';
import ipaddr from 'ipaddr.js';

/** Past the limit, this many more are told so. Any others are closed at once, which costs no handshake. */
const TOLD = 20;
const TELLING_MS = 5_000;

/** One client's share of the addresses: an IPv6 client has a whole /64. */
export function clientOf(address = ''): string {
  if (!address.includes(':')) return address;
  const parsed = ipaddr.process(address);
  return parsed instanceof ipaddr.IPv6 ? parsed.parts.slice(0, 4).join(':') : parsed.toString();
}

/** Bounds each client's connections. */
export class Connections {
  private readonly counts = new Map<string, number>();
  private readonly surplus = new Set<string>();

  constructor(readonly limit: number) {}

  count(server: Server): void {
    server.prependListener('connection', (socket: Socket) => {
      const [client, key] = [clientOf(socket.remoteAddress), keyOf(socket)];
      const count = (this.counts.get(client) ?? 0) + 1;
      if (count > this.limit + TOLD) return void socket.destroy();
      this.counts.set(client, count);
      const timer = count > this.limit ? setTimeout(() => socket.destroy(), TELLING_MS) : undefined;
      if (timer) this.surplus.add(key);
      socket.once('close', () => {
        clearTimeout(timer);
        this.surplus.delete(key);
        const left = (this.counts.get(client) ?? 1) - 1;
        if (left > 0) this.counts.set(client, left);
        else this.counts.delete(client);
      });
    });
  }

  /** Also for the TLS socket above a counted one. */
  isSurplus(socket: Socket): boolean {
    return this.surplus.size > 0 && this.surplus.has(keyOf(socket));
  }
}

function keyOf({ remoteAddress, remotePort }: Socket): string {
  return `${remoteAddress ?? ''} ${remotePort ?? 0}`;
}
