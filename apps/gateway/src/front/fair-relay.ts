import type { Readable, Writable } from 'node:stream';

/** Node would otherwise read 2 MiB of each fast answer before it looks at any other connection. */
const BYTES_PER_TURN = 2 ** 17;

/** Copies an answer to its client, and lets other connections be served after each slice. It does not end `to`. */
export function relayFairly(from: Readable, to: Writable): void {
  let bytes = 0;
  const resumeLater = (): void => void setImmediate(() => from.resume());
  from.on('data', (chunk: Buffer) => {
    const hasRoom = to.write(chunk);
    bytes += chunk.length;
    if (hasRoom && bytes < BYTES_PER_TURN) return;
    bytes = 0;
    from.pause();
    if (hasRoom) resumeLater();
    else to.once('drain', resumeLater);
  });
}
