import type { Socket } from 'node:dgram';
import { NETWORK, probeAddressOfSlot, type ClusterNetwork } from '@ebbtide/sdk';
import { PROBE_PORT } from './layout';
import { bindUdp } from './stun';

const [REQUEST, REPLY] = [1, 2];
const SMALL = Buffer.from([REQUEST]);
/** With its IP and UDP headers, this is as long as the longest packet that a pod sends. */
const FULL = Buffer.alloc(NETWORK.mtu - 28, REQUEST);
const FULL_EVERY = 5;
/** For how many rounds a peer may answer no probe, or no full-size probe. */
const MAX_SILENT_ROUNDS = { any: 3, full: 2 * FULL_EVERY + 1 };
const ROUND_MS = 1_000;
/** Rounds get longer in a large cluster, to stay under this rate. */
const PROBES_A_SECOND = 50;

/** The last round in which a peer answered any probe, and the last in which it answered a full-size one. */
export interface Heard {
  any: number;
  full: number;
}

/** A path that drops only long packets would stall every transfer, so it counts as broken. */
export function isDirect(heard: Heard | undefined, round: number): boolean {
  return (
    heard !== undefined &&
    round - heard.any <= MAX_SILENT_ROUNDS.any &&
    round - heard.full <= MAX_SILENT_ROUNDS.full
  );
}

/** Finds out which peers answer on the direct interface. Its probes also open the NAT, and keep it open. */
export class Prober {
  /** The slots of the peers that answer. */
  readonly direct = new Set<number>();
  private readonly heard = new Map<number, Heard>();
  private slots = new Map<string, number>();
  private round = 0;

  private constructor(
    private readonly socket: Socket,
    private readonly network: ClusterNetwork,
    private readonly onChange: () => void,
  ) {
    socket.on('message', (probe, { address }) => this.onMessage(probe, address));
    this.nextRound();
  }

  static async start(ownSlot: number, network: ClusterNetwork, onChange: () => void): Promise<Prober> {
    const socket = await bindUdp({ host: probeAddressOfSlot(ownSlot, network), port: PROBE_PORT });
    return new Prober(socket, network, onChange);
  }

  follow(slots: number[]): void {
    this.slots = new Map(slots.map((slot) => [probeAddressOfSlot(slot, this.network), slot]));
    for (const slot of this.heard.keys()) if (!slots.includes(slot)) this.forget(slot);
  }

  forget(slot: number): void {
    this.heard.delete(slot);
    this.direct.delete(slot);
  }

  private nextRound(): void {
    this.round++;
    for (const [address, slot] of this.slots) {
      this.updatePath(slot);
      const isFull = !this.direct.has(slot) || this.round - (this.heard.get(slot)?.full ?? 0) >= FULL_EVERY;
      this.socket.send(isFull ? FULL : SMALL, PROBE_PORT, address);
    }
    setTimeout(() => this.nextRound(), ROUND_MS * Math.max(1, this.slots.size / PROBES_A_SECOND)).unref();
  }

  private onMessage(probe: Buffer, address: string): void {
    const slot = this.slots.get(address);
    if (slot === undefined) return;
    if (probe[0] === REQUEST) return this.socket.send(probe.fill(REPLY), PROBE_PORT, address);
    const full = probe.length === FULL.length ? this.round : (this.heard.get(slot)?.full ?? -Infinity);
    this.heard.set(slot, { any: this.round, full });
    this.updatePath(slot);
  }

  private updatePath(slot: number): void {
    const works = isDirect(this.heard.get(slot), this.round);
    if (works === this.direct.has(slot)) return;
    if (works) this.direct.add(slot);
    else this.direct.delete(slot);
    this.onChange();
  }
}
