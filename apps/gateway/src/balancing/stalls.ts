import type { Duplex } from 'node:stream';

/** Each holds a stream's window, so together they hold 256 MiB. */
export const MAX_STALLED = 512;
const SWEEP_MS = 250;

/** Bounds what all of a replica's clients together make it hold by not reading. */
export class Stalls {
  /** With the sweep since which each has taken nothing, if it has stalled. */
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

  /** Those that have stalled the longest go. */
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
