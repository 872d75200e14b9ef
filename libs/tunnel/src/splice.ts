import type { Duplex } from 'node:stream';
import { countSpentBuffer } from '@ebbtide/sockets';

const BATCH_BYTES = 512 * 1_024;

/** Joins two streams, with back-pressure. Each direction ends separately, and an error on one side closes the other. */
export function splice(a: Duplex, b: Duplex): void {
  if (link(a, b)) a.pipe(b);
  if (link(b, a)) b.pipe(a);
}

/**
 * Like `splice`, for bulk traffic. TLS delivers 16 KiB at a time, and a write for each piece would dominate the cost.
 */
export function spliceInBatches(a: Duplex, b: Duplex): void {
  if (link(a, b)) pipeInBatches(a, b);
  if (link(b, a)) pipeInBatches(b, a);
}

/** What arrives in one turn of the event loop is written together. */
function pipeInBatches(from: Duplex, to: Duplex): void {
  from.on('end', () => to.end());
  to.on('drain', () => from.resume());
  from.on('data', (chunk: Buffer) => {
    countSpentBuffer(chunk);
    if (to.writableCorked === 0) {
      to.cork();
      setImmediate(() => to.uncork());
    }
    if (!to.write(chunk) && to.writableLength >= BATCH_BYTES) from.pause();
  });
  from.resume();
}

/** Destroys `to` when `from` fails or closes. Returns false if `from` is already destroyed. */
function link(from: Duplex, to: Duplex): boolean {
  const onClosed = (): void => {
    // If `from` was read to its end, deliver that data first. Nothing is left to receive what `to` sends.
    if (!from.readableEnded || to.writableFinished) to.destroy();
    else to.once('finish', () => to.destroy());
  };
  from.on('error', () => to.destroy());
  if (from.destroyed) to.destroy();
  else from.once('close', onClosed);
  return !from.destroyed;
}
