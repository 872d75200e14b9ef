import type { Duplex } from 'node:stream';

/**
 * Works around a fault of Node 24. If a batch of writes to an HTTP/2 stream ends with an empty one, Node frees the
 * batch's memory before it is sent, and the peer receives whatever is there instead. Node's HTTP client ends every body
 * with such a write.
 */
export function skipEmptyWrites(stream: Duplex): void {
  const writev = stream._writev?.bind(stream);
  const hasContent = ({ chunk }: { chunk: Buffer | string }): boolean => chunk.length > 0;
  stream._writev = (chunks, done) => {
    const kept = chunks.every(hasContent) ? chunks : chunks.filter(hasContent);
    if (kept.length > 0) writev?.(kept, done);
    else done();
  };
}
