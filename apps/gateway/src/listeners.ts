import type { RequestListener } from 'node:http';
import { createServer, type Server } from 'node:https';
import { listen } from '@ebbtide/host';
import { Injectable } from '@nestjs/common';
import { Front } from './front/front';
import { isForFront } from './front/route';
import { Egress } from './nodes/egress';
import { Tunnels } from './nodes/tunnels';
import { GatewaySettings } from './settings';

/** Longer than any client keeps an idle connection, so that none sends into one that we are closing. */
const KEEP_ALIVE_MS = 120_000;

/** The gateway's ports. */
@Injectable()
export class Listeners {
  constructor(
    private readonly settings: GatewaySettings,
    private readonly front: Front,
    private readonly tunnels: Tunnels,
    private readonly egress: Egress,
  ) {}

  async open(api: RequestListener): Promise<void> {
    const { listen: main, guestListen, tunnelListen, egressListen } = this.settings;
    await listen(this.tunnels.server, tunnelListen);
    await listen(await this.egress.createServer(), egressListen);
    if (guestListen) await listen(this.publicServer(api), guestListen);
    await listen(this.publicServer(api), main);
  }

  /** The front's traffic passes Nest by: it is streamed, never parsed. */
  private publicServer(api: RequestListener): Server {
    const options = {
      cert: this.settings.tlsCert,
      key: this.settings.tlsKey,
      keepAliveTimeout: KEEP_ALIVE_MS,
    };
    return createServer(options, (request, response) => {
      if (isForFront(request.url ?? '', request.headers.authorization))
        void this.front.serve(request, response);
      else api(request, response);
    }).on('upgrade', (request, socket, head) => void this.front.upgrade(request, socket, head));
  }
}
