import type { Bytes } from '@ebbtide/backup';
import { STALL_LIMIT_MS } from '@ebbtide/clusters';
import { within } from '@ebbtide/concurrency';
import { EbbtideError } from '@ebbtide/sdk';

/** Throws if the upload sends nothing for too long. Time that the consumer spends between reads does not count. */
export async function* unlessStalled(upload: Bytes): AsyncGenerator<Uint8Array> {
  const pieces = upload[Symbol.asyncIterator]();
  try {
    for (;;) {
      const next = await within(STALL_LIMIT_MS, pieces.next());
      if (!next)
        throw new EbbtideError(
          'invalid',
          `The upload stalled: no data arrived for ${STALL_LIMIT_MS / 1_000}s.`,
        );
      if (next.done) return;
      yield next.value;
    }
  } finally {
    // Not awaited: `return` would wait for the pending read, which never completes.
    pieces.return?.().catch(() => undefined);
  }
}

/** Passes items through, and throws the signal's reason once the signal is aborted. */
export async function* untilAborted<T>(items: AsyncIterable<T>, signal?: AbortSignal): AsyncGenerator<T> {
  for await (const item of items) {
    signal?.throwIfAborted();
    yield item;
  }
}
