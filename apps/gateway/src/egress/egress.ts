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
import { ControlPlaneClient } from '../control-plane/control-plane-client';
import { MetricsApi, statusCodeOf } from '../metrics-api/metrics-api';
import { CALL_HEADER, REPLICA, type ReplicaCall } from '../nodes/replicas';
import { Tunnels } from '../nodes/tunnels';
import { NodeLifeWebhook } from '../placement/node-life-webhook';
import { GatewaySettings } from '../settings';
import { CallbackServer } from './callback-server';

/**
 * The HTTP CONNECT proxy for tenant API servers' outgoing connections. The client certificate identifies the cluster.
 * An API server can reach the gateway's four callback servers, and anything else only through its own cluster's
 * nodes. Other gateway replicas also use this proxy to reach the tunnels that this replica holds.
 */
@Injectable()
export class Egress {
  /** By the address that an API server asks for. */
  private readonly callbacks = new Map<string, CallbackServer>();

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
    await this.addCallbacks();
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

  private async addCallbacks(): Promise<void> {
    const toControlPlane = (route: string): CallbackServer =>
      new CallbackServer((id, _, caller) =>
        this.controlPlane.call(`clusters/${id}/${route}`, { caller, body: 'stream' }),
      );
    this.callbacks.set(STORAGE_WEBHOOK_ADDRESS, toControlPlane('storage-review'));
    this.callbacks.set(AUDIT_ADDRESS, toControlPlane('audit'));
    const withTls = {
      [METRICS_API.host]: new CallbackServer(this.metricsApi.answer, statusCodeOf),
      [NODE_LIFE_HOST]: new CallbackServer(this.nodeLife.answer),
    };
    for (const [host, server] of Object.entries(withTls)) {
      await server.useTls(new ListenerCertificate(this.keys.egressCa, host));
      this.callbacks.set(`${host}:443`, server);
    }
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
    const own = this.callbacks.get(url);
    if (own) return (accept(), own.accept(caller, socket));
    try {
      const call = caller === REPLICA ? (JSON.parse(String(headers[CALL_HEADER])) as ReplicaCall) : undefined;
      if (call?.closingOf) {
        const closing = await this.tunnels.closingOfForwarded(call.closingOf);
        return (accept(), void socket.resume().end(closing ?? 'unknown'));
      }
      if (call && !call.dial) {
        if (!this.relay.holds(call.claimUid)) throw new Error('the node has no tunnel');
        return (accept(), this.relay.receive(call.claimUid, socket));
      }
      const [, host = '', port = ''] = /^\[?(.*?)\]?:(\d{1,5})$/.exec(url) ?? [];
      const stream = await (call?.dial
        ? this.tunnels.dialHeld(call.claimUid, call.dial, call.dial.lane, call.dial.id)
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
