import { createHash } from 'node:crypto';
import type { Backend } from '@ebbtide/sdk';

export function keyOfBackend({ address, port }: Backend): string {
  return `${address}:${port}`;
}

/**
 * Orders the backends to try: round robin, or by a hash of the client's address, with those that failed recently
 * last. With the hash, a client keeps its backend when other backends are added or removed.
 */
export function inOrder(
  backends: readonly Backend[],
  by: { turn: number } | { client: string },
  isSuspect: (backend: Backend) => boolean,
): Backend[] {
  const rankOf = (backend: Backend, index: number): number =>
    'client' in by
      ? createHash('sha256')
          .update(`${by.client} ${keyOfBackend(backend)}`)
          .digest()
          .readUInt32BE()
      : (index + by.turn) % backends.length;
  return backends
    .map((backend, index) => ({ backend, rank: rankOf(backend, index) + (isSuspect(backend) ? 2 ** 32 : 0) }))
    .sort((a, b) => a.rank - b.rank)
    .map(({ backend }) => backend);
}
