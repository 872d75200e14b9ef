import type { Readable, Writable } from 'node:stream';

/** Node would otherwise read 2 MiB of each fast response before it looks at any other connection. */
const BYTES_PER_TURN = 2 ** 17;
/** This much of each response is never delayed. */
const UNLIMITED_BYTES = 8 * 2 ** 20;
const BYTES_PER_SECOND = 32 * 2 ** 20;
const BURST_MS = 20;

/**
 * Copies one cluster's responses to their clients, so that large ones do not delay other tenants. An API server
 * encodes a list as it is read, so the limit also spreads out that server's use of the CPU.
 */
export class FairRelay {
  /** The time, by `performance.now()`, at which the bytes copied so far are within the rate limit. */
  private withinLimitAt = 0;

  /** Copies the data, but leaves it to the caller to end `to`. */
  copy(from: Readable, to: Writable): void {
    let [total, inTurn] = [0, 0];
    const resume = (): void => void from.resume();
    from.on('data', (chunk: Buffer) => {
      const hasRoom = to.write(chunk);
      const delayMs = (total += chunk.length) > UNLIMITED_BYTES ? this.charge(chunk.length) : 0;
      inTurn += chunk.length;
      if (hasRoom && inTurn < BYTES_PER_TURN) return;
      inTurn = 0;
      from.pause();
      const resumeLater = (): void => void (delayMs > 1 ? setTimeout(resume, delayMs) : setImmediate(resume));
      if (hasRoom) resumeLater();
      else to.once('drain', resumeLater);
    });
  }

  /** Returns how long to wait before the next bytes. */
  private charge(bytes: number): number {
    const now = performance.now();
    this.withinLimitAt = Math.max(this.withinLimitAt, now - BURST_MS) + (1_000 * bytes) / BYTES_PER_SECOND;
    return this.withinLimitAt - now;
  }
}
