import type { Readable, Writable } from 'node:stream';
import { RateLimit } from '@ebbtide/concurrency';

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
  private readonly limit = new RateLimit(BYTES_PER_SECOND, BURST_MS, performance);

  /** Copies the data, but leaves it to the caller to end `to`. */
  copy(from: Readable, to: Writable): void {
    let [total, inTurn] = [0, 0];
    const resume = (): void => void from.resume();
    from.on('data', (chunk: Buffer) => {
      const hasRoom = to.write(chunk);
      const isLimited = (total += chunk.length) > UNLIMITED_BYTES;
      if (isLimited) this.limit.charge(chunk.length);
      const delayMs = isLimited ? this.limit.delayMs : 0;
      inTurn += chunk.length;
      if (hasRoom && inTurn < BYTES_PER_TURN) return;
      inTurn = 0;
      from.pause();
      const resumeLater = (): void => void (delayMs > 1 ? setTimeout(resume, delayMs) : setImmediate(resume));
      if (hasRoom) resumeLater();
      else to.once('drain', resumeLater);
    });
  }
}
