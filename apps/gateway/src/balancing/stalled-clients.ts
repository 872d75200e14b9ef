import type { Duplex } from 'node:stream';

/** Each stalled client can make us buffer one HTTP/2 stream window (512 KiB), so this many use 256 MiB. */
export const MAX_STALLED = 512;
const SWEEP_MS = 250;

/** Limits the memory that a replica spends on buffering for clients that have stopped reading. */
export class StalledClients {
  /** For a stalled socket, the value is the number of the sweep that first found it stalled. */
  private readonly sockets = new Map<Duplex, number | undefined>();
  private sweeps = 0;
  private timer: NodeJS.Timeout | undefined;

  add(socket: Duplex): void {
    this.sockets.set(socket, undefined);
    socket
      .on('drain', () => socket.destroyed || this.sockets.set(socket, undefined))
      .once('close', () => this.sockets.delete(socket));
    if (this.sockets.size > MAX_STALLED) this.timer ??= setInterval(() => this.sweep(), SWEEP_MS).unref();
  }

  /** Closes the sockets that have been stalled the longest, until the rest are within the limit. */
  private sweep(): void {
    this.sweeps++;
    const stalled = [...this.sockets]
      .filter(([socket]) => socket.writableNeedDrain)
      .map(([socket, since = this.sweeps]) => ({ socket, since }))
      .sort((a, b) => b.since - a.since);
    for (const { socket, since } of stalled) this.sockets.set(socket, since);
    for (const { socket } of stalled.slice(MAX_STALLED)) socket.destroy();
    if (this.sockets.size > MAX_STALLED) return;
    clearInterval(this.timer);
    this.timer = undefined;
  }
}

/** Load balancers and Ingresses share the limit. */
export const stalledClients = new StalledClients();
