import type { Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import { within } from '@ebbtide/concurrency';
import { isWithin } from '@ebbtide/guarded-http';
import type { Backend, LoadBalancerPort, LoadBalancerSpec } from '@ebbtide/sdk';
import { counter } from '@ebbtide/service';
import { splice } from '@ebbtide/tunnel';
import { LRUCache } from 'lru-cache';
import { inOrder, keyOfBackend } from './backend-order';
import { StalledClients } from './stalled-clients';

/** The limit applies to each load balancer on each replica. */
export const MAX_CONNECTIONS = 1_000;
const MAX_TRIES = 4;
/** After this long the next backend is tried. The last backend has no such timeout. */
const DIAL_TIMEOUT_MS = 2_000;
const FAILURE_MEMORY_MS = 10_000;

const connections = counter('load_balancer_connections_total', 'Connections to load balancers', ['outcome']);

const stalls = new StalledClients();

/** One load balancer's connections on this replica. */
export class Balancer {
  private readonly sockets = new Set<Socket>();
  private readonly recentlyFailed = new LRUCache<string, true>({ max: 64, ttl: FAILURE_MEMORY_MS });
  private turn = 0;

  constructor(
    public spec: LoadBalancerSpec,
    private readonly dial: (backend: Backend) => Promise<Duplex>,
  ) {}

  /** Resolves to true if the socket was connected to a pod. Otherwise the caller must close it. */
  async serve(socket: Socket, isWanted: (port: LoadBalancerPort) => boolean): Promise<boolean> {
    const outcome = await this.connect(socket, isWanted);
    connections.inc({ outcome });
    return outcome === 'served';
  }

  close(): void {
    for (const socket of this.sockets) socket.destroy();
  }

  private async connect(socket: Socket, isWanted: (port: LoadBalancerPort) => boolean): Promise<string> {
    const { sourceRanges, sticky } = this.spec;
    const client = socket.remoteAddress;
    if (!client || (sourceRanges && !isWithin(client, sourceRanges))) return 'refused';
    if (this.sockets.size >= MAX_CONNECTIONS) return 'full';
    this.sockets.add(socket.once('close', () => this.sockets.delete(socket)));
    stalls.add(socket);
    const by = sticky ? { client } : { turn: this.turn++ };
    const tried = new Set<string>();
    while (tried.size < MAX_TRIES && !socket.destroyed) {
      // The backends are read again on each attempt, since the pods may have changed.
      const untried = this.spec.ports
        .find(isWanted)
        ?.backends.filter((each) => !tried.has(keyOfBackend(each)));
      const [backend, next] = inOrder(untried ?? [], by, (each) =>
        this.recentlyFailed.has(keyOfBackend(each)),
      );
      if (!backend) break;
      tried.add(keyOfBackend(backend));
      const dialling = this.dial(backend).catch(() => undefined);
      const stream = await (next ? within(DIAL_TIMEOUT_MS, dialling) : dialling);
      if (stream) return (splice(socket, stream), 'served');
      void dialling.then((late) => late?.destroy());
      this.recentlyFailed.set(keyOfBackend(backend), true);
    }
    return 'no-backend';
  }
}
