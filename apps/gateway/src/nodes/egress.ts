import type { IncomingMessage } from 'node:http';
import { createServer, type Server } from 'node:https';
import type { Duplex } from 'node:stream';
import type { TLSSocket } from 'node:tls';
import { messageOf } from '@ebbtide/sdk';
import { splice } from '@ebbtide/tunnel';
import { Injectable } from '@nestjs/common';
import { InstallationKeys } from '../keys/installation-keys';
import { ListenerCertificate } from '../keys/listener-certificate';
import { GatewaySettings } from '../settings';
import { WEBHOOK_ADDRESS } from '../storage/authorization';
import { CapWebhook } from '../storage/cap-webhook';
import { Tunnels } from './tunnels';

/**
 * The proxy through which tenant API servers dial. Each is known by its certificate, and reaches the nodes
 * of its own cluster, the storage cap's webhook, and nothing else.
 */
@Injectable()
export class Egress {
  constructor(
    private readonly settings: GatewaySettings,
    private readonly keys: InstallationKeys,
    private readonly tunnels: Tunnels,
    private readonly webhook: CapWebhook,
  ) {}

  async createServer(): Promise<Server> {
    const certificate = new ListenerCertificate(this.keys.egressCa, this.settings.egressListen.host);
    const options = { ...(await certificate.issue()), requestCert: true, rejectUnauthorized: true };
    const server = createServer(options, (_, response) => response.writeHead(405).end());
    certificate.keepFresh(server);
    return server.on(
      'connect',
      (request: IncomingMessage, socket: Duplex, head: Buffer) =>
        void this.connect(request, socket as TLSSocket, head),
    );
  }

  private async connect({ url = '' }: IncomingMessage, socket: TLSSocket, head: Buffer): Promise<void> {
    socket.on('error', () => socket.destroy());
    const clusterId = String(socket.getPeerCertificate().subject.CN);
    const accept = (): void => {
      socket.write('HTTP/1.1 200 OK\r\n\r\n');
      if (head.length > 0) socket.unshift(head);
    };
    if (url === WEBHOOK_ADDRESS) {
      accept();
      return this.webhook.accept(clusterId, socket);
    }
    const [, node = '', port = ''] = /^(.*):(\d{1,5})$/.exec(url) ?? [];
    try {
      const stream = await this.tunnels.dial(clusterId, node, Number(port));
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
