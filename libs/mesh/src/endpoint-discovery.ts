import { createSocket, type Socket } from 'node:dgram';
import { once } from 'node:events';
import { backoffMs } from '@ebbtide/concurrency';
import type { HostPort } from '@ebbtide/sockets';
import { STUN_PORT } from './layout';
import type { Announcement } from './roster';
import { bindingRequest, bindUdp, mappedAddress } from './stun';

/** Most NATs forget a mapping after 30 seconds of silence. */
const INTERVAL_MS = 20_000;

export type Endpoints = Pick<Announcement, 'outer' | 'inner'>;

/** Uses STUN to find where peers can reach the direct interface. The last answer is kept until there is a new one. */
export class EndpointDiscovery {
  endpoints: Endpoints = {};
  private request = bindingRequest();
  private unanswered = 0;
  private timer: NodeJS.Timeout | undefined;

  private constructor(
    private readonly socket: Socket,
    private readonly server: HostPort,
    private readonly onChange: () => void,
  ) {
    socket.on('message', (response, { address }) => void this.onMessage(response, address));
  }

  static async start(server: HostPort, onChange: () => void): Promise<EndpointDiscovery> {
    return new EndpointDiscovery(await bindUdp({ host: '0.0.0.0', port: STUN_PORT }), server, onChange);
  }

  /** Call this when the endpoint may have changed. */
  requestNow(): void {
    this.unanswered = 0;
    this.sendRequest();
  }

  private sendRequest(): void {
    this.request = bindingRequest();
    this.socket.send(this.request, this.server.port, this.server.host);
    this.scheduleRequest(backoffMs(++this.unanswered, 1_000, INTERVAL_MS));
  }

  private scheduleRequest(ms: number): void {
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.sendRequest(), ms).unref();
  }

  private async onMessage(response: Buffer, server: string): Promise<void> {
    const mapped = mappedAddress(response, this.request);
    if (!mapped) return;
    this.unanswered = 0;
    this.scheduleRequest(INTERVAL_MS);
    const endpoints = { outer: `${mapped.host}:${mapped.port}`, inner: await sourceTowards(server) };
    if (endpoints.outer === this.endpoints.outer && endpoints.inner === this.endpoints.inner) return;
    this.endpoints = endpoints;
    this.onChange();
  }
}

/** Finds the local address that the kernel uses to reach a host. Connecting a UDP socket sends no packet. */
async function sourceTowards(host: string): Promise<string | undefined> {
  const socket = createSocket('udp4');
  socket.connect(1, host);
  return once(socket, 'connect')
    .then(
      () => socket.address().address,
      () => undefined,
    )
    .finally(() => socket.close());
}
