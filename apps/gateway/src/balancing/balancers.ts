import { createServer, type Server } from 'node:net';
import { watch, type Controller, type Informer } from '@ebbtide/controller-kit';
import { Hosting } from '@ebbtide/hosting';
import { LoadBalancers, type LoadBalancer } from '@ebbtide/sdk';
import { listen } from '@ebbtide/sockets';
import { Injectable } from '@nestjs/common';
import { Traffic } from '../activity/traffic';
import { Tunnels } from '../nodes/tunnels';
import { GatewaySettings } from '../settings';
import { Balancer } from './balancer';
import { createSharedServer, SOCKET_OPTIONS } from './shared-port';

/** Serves the LoadBalancers that cloud-controller writes. Every replica serves all of them. */
@Injectable()
export class Balancers {
  private readonly informer: Informer<LoadBalancer>;
  private readonly balancers = new Map<string, Balancer>();
  private readonly byPort = new Map<number, Balancer>();
  private readonly servers = new Map<number | 'shared', Server>();
  private ports: Controller | undefined;

  constructor(
    private readonly settings: GatewaySettings,
    private readonly hosting: Hosting,
    private readonly tunnels: Tunnels,
    private readonly traffic: Traffic,
  ) {
    this.informer = hosting.watch(LoadBalancers, { namespace: hosting.namespace });
  }

  async open(): Promise<void> {
    this.ports = this.hosting.onEveryReplica({
      name: 'load-balancer-ports',
      for: watch(this.informer, (stored, { deleted }) => this.applyChange(stored, deleted).map(String)),
      reconcile: (port) => this.reconcilePort(Number(port)),
    });
    const { lbSharedListen } = this.settings;
    if (!lbSharedListen) return;
    const named = this.informer.index(({ spec }) => spec.hostname ?? '.');
    const server = createSharedServer((hostname) =>
      this.balancers.get(named(hostname)[0]?.metadata.uid ?? ''),
    );
    await listen(server, lbSharedListen);
    this.servers.set('shared', server);
  }

  /** Closes the listeners, but not the open connections. */
  stopListening(): void {
    this.ports?.stop();
    for (const server of this.servers.values()) server.close();
  }

  /** Applies a change to the in-memory load balancers. Returns the ports whose listeners may have to open or close. */
  private applyChange({ metadata: { uid }, spec }: LoadBalancer, deleted: boolean): number[] {
    const ports: number[] = [];
    const balancer =
      this.balancers.get(uid) ??
      new Balancer(
        spec,
        ({ address, port }) => this.tunnels.dial(spec.cluster.id, { host: address, port }, 'bulk'),
        this.traffic,
      );
    for (const { gatewayPort = 0 } of balancer.spec.ports)
      if (this.byPort.get(gatewayPort) === balancer && this.byPort.delete(gatewayPort))
        ports.push(gatewayPort);
    if (deleted) {
      this.balancers.delete(uid);
      balancer.close();
      return ports;
    }
    balancer.spec = spec;
    this.traffic.notify(spec.cluster.id);
    this.balancers.set(uid, balancer);
    const { first = 1, last = 0 } = this.settings.lbPorts ?? {};
    for (const { gatewayPort = 0 } of spec.ports) {
      if (gatewayPort < first || gatewayPort > last) continue;
      this.byPort.set(gatewayPort, balancer);
      ports.push(gatewayPort);
    }
    return ports;
  }

  private async reconcilePort(port: number): Promise<undefined> {
    const open = this.servers.get(port);
    if (this.byPort.has(port) === (open !== undefined)) return;
    if (open) return void (this.servers.delete(port), open.close());
    const server = createServer(SOCKET_OPTIONS, (socket) => {
      socket.on('error', () => socket.destroy());
      const serving = this.byPort.get(port)?.serve(socket, ({ gatewayPort }) => gatewayPort === port);
      void Promise.resolve(serving).then((served) => served || socket.destroy());
    });
    await listen(server, { host: this.settings.lbBind, port });
    this.servers.set(port, server);
  }
}
