import type { IncomingMessage } from 'node:http';
import { createServer, type Server } from 'node:https';
import type { Duplex } from 'node:stream';
import type { TLSSocket } from 'node:tls';
import { egressAddressOf } from '@ebbtide/clusters';
import { InstallationKeys, ListenerCertificate } from '@ebbtide/keys';
import { Relay } from '@ebbtide/mesh';
import { messageOf } from '@ebbtide/sdk';
import { AUDIT_ADDRESS, METRICS_API, NODE_LIFE_HOST, STORAGE_WEBHOOK_ADDRESS } from '@ebbtide/tenant-objects';
import { splice } from '@ebbtide/tunnel';
import { Injectable } from '@nestjs/common';
import { CallbackServer } from '../callbacks/callback-server';
import { ControlPlaneClient } from '../control-plane/control-plane-client';
import { MetricsApi } from '../metrics-api/metrics-api';
import { CALL_HEADER, REPLICA, type ReplicaCall } from '../nodes/replicas';
import { Tunnels } from '../nodes/tunnels';
import { NodeLifeWebhook } from '../placement/node-life-webhook';
import { GatewaySettings } from '../settings';

/**
 * The HTTP CONNECT proxy for tenant API servers' outgoing connections. The client certificate identifies the cluster.
 * An API server can reach the gateway's four callback servers, and anything else only through its own cluster's
 * nodes. Other gateway replicas also use this proxy to reach the tunnels that this replica holds.
 */
@Injectable()
export class Egress {
  private readonly storageWebhook = this.forwardingTo('storage-review');
  private readonly auditSink = this.forwardingTo('audit');

  constructor(
    private readonly settings: GatewaySettings,
    private readonly keys: InstallationKeys,
    private readonly tunnels: Tunnels,
    private readonly controlPlane: ControlPlaneClient,
    private readonly metricsApi: MetricsApi,
    private readonly nodeLife: NodeLifeWebhook,
    private readonly relay: Relay,
  ) {}

  async createServer(): Promise<Server> {
    const certificate = new ListenerCertificate(this.keys.egressCa, egressAddressOf(this.settings).host);
    const options = {
      ...(await certificate.issue()),
      requestCert: true,
      rejectUnauthorized: true,
      allowHalfOpen: true,
    };
    const server = createServer(options, (_, response) => response.writeHead(405).end());
    certificate.keepFresh(server);
    return server.on(
      'connect',
      (request: IncomingMessage, socket: Duplex, head: Buffer) =>
        void this.connect(request, socket as TLSSocket, head),
    );
  }

  /** Passes an API server's calls on to the control-plane service. */
  private forwardingTo(route: string): CallbackServer {
    return new CallbackServer((clusterId, _, caller) => {
      this.controlPlane.call(`clusters/${clusterId}/${route}`, { caller, body: 'stream' }).then(
        (answer) => caller.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(answer)),
        () => caller.writeHead(500).end(),
      );
    });
  }

  private async connect(
    { url = '', headers }: IncomingMessage,
    socket: TLSSocket,
    head: Buffer,
  ): Promise<void> {
    socket.on('error', () => socket.destroy());
    const caller = String(socket.getPeerCertificate().subject.CN);
    const accept = (): void => {
      socket.write('HTTP/1.1 200 OK\r\n\r\n');
      if (head.length > 0) socket.unshift(head);
    };
    const own = new Map<string, CallbackServer>([
      [STORAGE_WEBHOOK_ADDRESS, this.storageWebhook],
      [AUDIT_ADDRESS, this.auditSink],
      [`${METRICS_API.host}:443`, this.metricsApi.server],
      [`${NODE_LIFE_HOST}:443`, this.nodeLife.server],
    ]).get(url);
    if (own) return (accept(), own.accept(caller, socket));
    try {
      const call = caller === REPLICA ? (JSON.parse(String(headers[CALL_HEADER])) as ReplicaCall) : undefined;
      if (call && !call.dial) {
        if (!this.relay.holds(call.claimUid)) throw new Error('the node has no tunnel');
        return (accept(), this.relay.receive(call.claimUid, socket));
      }
      const [, host = '', port = ''] = /^\[?(.*?)\]?:(\d{1,5})$/.exec(url) ?? [];
      const stream = await (call?.dial
        ? this.tunnels.dialHeld(call.claimUid, call.dial, call.dial.lane)
        : this.tunnels.dialForApiServer(caller, { host, port: Number(port) }));
      accept();
      splice(socket, stream);
    } catch (error) {
      // The API server shows the status line to the tenant.
      socket.end(`HTTP/1.1 502 Not reached: ${messageOf(error)}\r\ncontent-length: 0\r\n\r\n`, () =>
        socket.destroy(),
      );
    }
  }
}
