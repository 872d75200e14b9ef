import type { Duplex } from 'node:stream';

/** Joins two streams. Each direction ends by itself, with back-pressure, and a break on one side breaks the other. */
export function splice(a: Duplex, b: Duplex): void {
  forward(a, b);
  forward(b, a);
}

function forward(from: Duplex, to: Duplex): void {
  const onClosed = (): void => {
    // What was read to its end is still delivered. After that, nothing is left to take what `to` sends.
    if (!from.readableEnded || to.writableFinished) to.destroy();
    else to.once('finish', () => to.destroy());
  };
  from.on('error', () => to.destroy());
  if (from.destroyed) return void to.destroy();
  from.once('close', onClosed).pipe(to);
}
