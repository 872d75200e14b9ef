import { createSocket, type Socket } from 'node:dgram';
import { once } from 'node:events';
import { backoffMs } from '@ebbtide/concurrency';
import type { HostPort } from '@ebbtide/sockets';
import { STUN_PORT } from './layout';
import type { Announcement } from './roster';
import { bindingRequest, bindUdp, mappedAddress } from './stun';

/** Most NATs forget a mapping after 30 seconds of silence. */
const INTERVAL_MS = 20_000;

export type Place = Pick<Announcement, 'outer' | 'inner'>;

/** Keeps finding out where the direct interface can be reached. The last answer stands until there is another. */
export class Whereabouts {
  place: Place = {};
  private request = bindingRequest();
  private unanswered = 0;
  private timer: NodeJS.Timeout | undefined;

  private constructor(
    private readonly socket: Socket,
    private readonly server: HostPort,
    private readonly onChange: () => void,
  ) {
    socket.on('message', (response, { address }) => void this.hear(response, address));
  }

  static async start(server: HostPort, onChange: () => void): Promise<Whereabouts> {
    return new Whereabouts(await bindUdp({ host: '0.0.0.0', port: STUN_PORT }), server, onChange);
  }

  /** For when there is a reason to think that it has changed. */
  askNow(): void {
    this.unanswered = 0;
    this.ask();
  }

  private ask(): void {
    this.request = bindingRequest();
    this.socket.send(this.request, this.server.port, this.server.host);
    this.askIn(backoffMs(++this.unanswered, 1_000, INTERVAL_MS));
  }

  private askIn(ms: number): void {
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.ask(), ms).unref();
  }

  private async hear(response: Buffer, server: string): Promise<void> {
    const mapped = mappedAddress(response, this.request);
    if (!mapped) return;
    this.unanswered = 0;
    this.askIn(INTERVAL_MS);
    const place = { outer: `${mapped.host}:${mapped.port}`, inner: await sourceTowards(server) };
    if (place.outer === this.place.outer && place.inner === this.place.inner) return;
    this.place = place;
    this.onChange();
  }
}

/** Connecting a UDP socket sends nothing. */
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
