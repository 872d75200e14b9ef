import type { Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import { isWithin } from '@ebbtide/guarded-http';
import type { Backend, LoadBalancerPort, LoadBalancerSpec } from '@ebbtide/sdk';
import { counter } from '@ebbtide/service';
import { splice } from '@ebbtide/tunnel';
import type { Traffic, Visit } from '../activity/traffic';
import { BackendChooser } from './backend-chooser';
import { stalledClients } from './stalled-clients';

/** The limit applies to each load balancer on each replica. */
export const MAX_CONNECTIONS = 1_000;

const connections = counter('load_balancer_connections_total', 'Connections to load balancers', ['outcome']);

/** One load balancer's connections on this replica. */
export class Balancer {
  private readonly sockets = new Set<Socket>();
  private readonly chooser = new BackendChooser();

  constructor(
    public spec: LoadBalancerSpec,
    private readonly dial: (backend: Backend) => Promise<Duplex>,
    private readonly traffic: Pick<Traffic, 'serve'>,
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
    const { sourceRanges, sticky, cluster, service, ports } = this.spec;
    const client = socket.remoteAddress;
    if (!client || (sourceRanges && !isWithin(client, sourceRanges))) return 'refused';
    if (this.sockets.size >= MAX_CONNECTIONS) return 'full';
    if (!ports.some(isWanted)) return 'no-backend';
    this.sockets.add(socket.once('close', () => this.sockets.delete(socket)));
    stalledClients.add(socket);
    const detail = `A connection to Service ${service.namespace}/${service.name} from ${client}.`;
    const visit: Visit = {
      clusterId: cluster.id,
      describe: () => ({ cause: 'LoadBalancer', detail }),
      hold: 'waking',
      client: socket,
    };
    let attempts = 0;
    const outcome = await this.traffic.serve(visit, async () => {
      const stream = await this.chooser.connect({
        backends: () => (socket.destroyed ? [] : (this.spec.ports.find(isWanted)?.backends ?? [])),
        stickTo: sticky ? client : undefined,
        isRetry: attempts++ > 0,
        connect: this.dial,
        discard: (late) => late.destroy(),
      });
      if (stream) splice(socket, stream);
      return stream !== undefined;
    });
    return outcome === 'served' || outcome === 'full' ? outcome : 'no-backend';
  }
}
