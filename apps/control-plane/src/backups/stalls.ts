import type { Bytes } from '@ebbtide/backup';
import { within } from '@ebbtide/concurrency';
import { EbbtideError } from '@ebbtide/sdk';

/** A transfer may take any time, and is given up only when nothing has moved for this long. */
export const STALL_LIMIT_MS = 300_000;

/** Counts only the time in which the next piece is waited for, and none that the reader spends itself. */
export async function* unlessStalled(upload: Bytes, limitMs = STALL_LIMIT_MS): AsyncGenerator<Uint8Array> {
  const pieces = upload[Symbol.asyncIterator]();
  try {
    for (;;) {
      const next = await within(limitMs, pieces.next());
      if (!next)
        throw new EbbtideError('invalid', `The upload stalled: nothing came for ${limitMs / 1_000}s.`);
      if (next.done) return;
      yield next.value;
    }
  } finally {
    // It would wait for the piece that never comes.
    pieces.return?.().catch(() => undefined);
  }
}

/** Throws the signal's reason in place of the next item. */
export async function* untilAborted<T>(items: AsyncIterable<T>, signal?: AbortSignal): AsyncGenerator<T> {
  for await (const item of items) {
    signal?.throwIfAborted();
    yield item;
  }
}
