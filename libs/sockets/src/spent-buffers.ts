// Node allocates a buffer outside the heap for each read. A process that only forwards bytes allocates too little on the
// heap to cause minor collections, so V8 frees those buffers with a major collection for every 64 MiB. That costs more
// than encrypting the bytes, and grows with the heap. A minor collection frees them for almost nothing.
import { collectYoungGarbage } from '@ebbtide/processes';

const COLLECT_AFTER_BYTES = 4 * 2 ** 20;

let spentBytes = 0;

/**
 * Call this for each buffer of bulk traffic that is dropped as soon as it has been forwarded. The buffer is only
 * counted, so it stays valid for as long as anything refers to it.
 */
export function countSpentBuffer({ length }: Uint8Array): void {
  const wasDue = spentBytes >= COLLECT_AFTER_BYTES;
  spentBytes += length;
  if (spentBytes >= COLLECT_AFTER_BYTES && !wasDue) setImmediate(collect);
}

function collect(): void {
  spentBytes = 0;
  collectYoungGarbage();
}
