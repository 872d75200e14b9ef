import type { Duplex } from 'node:stream';
import { offer, readFrames } from './frames';

export interface RelayRoutes {
  /** Returns the node that has this slot in the sender's cluster, and the sender's own slot. */
  route(sender: string, slot: number): { to: string; from: number } | undefined;
  /** Opens a stream to the gateway replica that holds this node's stream. That replica passes it to `receive`. */
  reach(node: string): Promise<Duplex>;
  passed(bytes: number, taken: boolean): void;
}

/** WireGuard's shortest packet, with its length and a frame's header. */
const MIN_FRAME_BYTES = 38;
const RETRY_MS = 500;
const MAX_EARLY_FRAMES = 16;

/** The gateway's end of the relay. The packets are encrypted between the nodes, so it can't read them. */
export class Relay {
  private readonly streams = new Map<string, Duplex>();
  private readonly links = new Map<string, { stream?: Duplex; early: Buffer[] }>();
  private readonly replicaStreams = new Map<string, Set<Duplex>>();

  constructor(private readonly routes: RelayRoutes) {}

  /** Takes a node's relay stream, and closes its previous one. */
  attach(node: string, stream: Duplex): void {
    this.streams.get(node)?.destroy();
    this.streams.set(node, stream);
    stream.once('close', () => {
      if (this.streams.get(node) !== stream) return;
      this.streams.delete(node);
      for (const replicaStream of this.replicaStreams.get(node) ?? []) replicaStream.destroy();
    });
    readFrames(stream, (slot, frame) => {
      const route = frame.length >= MIN_FRAME_BYTES ? this.routes.route(node, slot) : undefined;
      if (route) frame.writeUInt16BE(route.from, 0);
      this.routes.passed(frame.length, route !== undefined && this.send(route.to, frame));
    });
  }

  holds(node: string): boolean {
    return this.streams.has(node);
  }

  /** Takes another replica's frames for a node whose stream is here. They are never forwarded to a third replica. */
  receive(node: string, stream: Duplex): void {
    const replicaStreams = (this.replicaStreams.get(node) ?? new Set()).add(stream);
    this.replicaStreams.set(node, replicaStreams);
    stream.once('end', () => stream.destroy());
    stream.once(
      'close',
      () => replicaStreams.delete(stream) && replicaStreams.size === 0 && this.replicaStreams.delete(node),
    );
    readFrames(stream, (_, frame) => offer(this.streams.get(node), frame));
  }

  /** Call this when the node has moved to another replica, or is gone. */
  forget(node: string): void {
    this.links.get(node)?.stream?.destroy();
  }

  private send(node: string, frame: Buffer): boolean {
    const own = this.streams.get(node);
    if (own) return offer(own, frame);
    const link = this.links.get(node) ?? this.link(node);
    if (link.stream) return offer(link.stream, frame);
    // Buffer early frames: the first packet is a handshake, which WireGuard would retry only after five seconds.
    return link.early.length < MAX_EARLY_FRAMES && link.early.push(Buffer.from(frame)) > 0;
  }

  private link(node: string): { stream?: Duplex; early: Buffer[] } {
    const link: { stream?: Duplex; early: Buffer[] } = { early: [] };
    this.links.set(node, link);
    this.routes.reach(node).then(
      (stream) => {
        link.stream = stream.resume();
        stream.once('end', () => stream.destroy()).once('close', () => this.links.delete(node));
        for (const frame of link.early.splice(0)) offer(stream, frame);
      },
      () => setTimeout(() => this.links.delete(node), RETRY_MS).unref(),
    );
    return link;
  }
}
