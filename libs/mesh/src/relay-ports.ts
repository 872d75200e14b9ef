import type { Socket } from 'node:dgram';
import { once } from 'node:events';
import type { Duplex } from 'node:stream';
import { countSpentBuffer } from '@ebbtide/sockets';
import { framesOf, offer, packetsOf, readFrames } from './frames';
import { bindUdp } from './stun';

const LOOPBACK = '127.0.0.1';
/** The kernel grants no more than `net.core.rmem_max`. */
const BUFFER_BYTES = 4 * 2 ** 20;

/** Packets are batched for this long, since each frame wakes three processes. After a pause, none is delayed. */
const FRAME_GAP_MS = 1;

/** The node's end of the relay: a loopback port for each peer, which WireGuard uses as that peer's endpoint. */
export class RelayPorts {
  private readonly sockets = new Map<number, Socket>();
  private readonly waiting = new Map<number, Buffer[]>();
  private stream: Duplex | undefined;
  private flushedAt = 0;

  constructor(private readonly wireguardPort: number) {}

  attach(stream: Duplex): void {
    this.stream = stream;
    readFrames(stream, (slot, frame) => {
      const socket = this.sockets.get(slot);
      if (socket) for (const packet of packetsOf(frame)) socket.send(packet);
    });
  }

  /** Returns the peer's endpoint. */
  async open(slot: number): Promise<string> {
    let socket = this.sockets.get(slot);
    if (!socket) {
      socket = await bindUdp({ host: LOOPBACK, port: 0 });
      socket.setRecvBufferSize(BUFFER_BYTES);
      socket.connect(this.wireguardPort, LOOPBACK);
      await once(socket, 'connect');
      this.sockets.set(
        slot,
        socket.on('message', (packet) => this.take(slot, packet)),
      );
    }
    return `${LOOPBACK}:${socket.address().port}`;
  }

  keepOnly(slots: { has(slot: number): boolean }): void {
    for (const [slot, socket] of this.sockets)
      if (!slots.has(slot) && this.sockets.delete(slot)) socket.close();
  }

  private take(slot: number, packet: Buffer): void {
    if (this.waiting.size === 0) {
      if (performance.now() - this.flushedAt < FRAME_GAP_MS) setTimeout(() => this.flush(), FRAME_GAP_MS);
      else setImmediate(() => this.flush());
    }
    countSpentBuffer(packet);
    const packets = this.waiting.get(slot);
    if (packets) packets.push(packet);
    else this.waiting.set(slot, [packet]);
  }

  private flush(): void {
    for (const [slot, packets] of this.waiting)
      for (const frame of framesOf(slot, packets)) offer(this.stream, frame);
    this.waiting.clear();
    this.flushedAt = performance.now();
  }
}
