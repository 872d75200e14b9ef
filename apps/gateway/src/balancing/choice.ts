import { createHash } from 'node:crypto';
import type { Backend } from '@ebbtide/sdk';

export function keyOfBackend({ address, port }: Backend): string {
  return `${address}:${port}`;
}

/**
 * The order in which to try the back ends: in turn, or by the client's address, and those that have just failed
 * last. A client keeps its back end when others come and go.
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
