import type { VolumeProblem } from '@ebbtide/sdk';
import type { DiskSpace } from './disk-space';

export const SERVER_PORT = 8_443;
/** The common name of the only client that a volume server accepts. No cluster's id can equal it. */
export const SERVER_CLIENT = 'volume-client';

export const SERVER_PATHS = {
  /** GET returns a `ServerReport`. So does PUT, which takes a `ServerOrder` in the query parameter `order`. */
  state: '/v1/state',
  /** An upgrade to NBD, for `?attachment=ID`. It replaces the previous connection. */
  nbd: '/v1/nbd',
  /** An upgrade. Writes are blocked from the response until the client sends a byte. The blocks then follow. */
  snapshot: '/v1/snapshot',
  /** PUT replaces the image with the blocks in the body, for `?size=BYTES`, and `&blocks=COUNT` if that is known. */
  image: '/v1/image',
} as const;

/** The header of a snapshot's response with the image's size in bytes. */
export const SIZE_HEADER = 'ebbtide-size';

/** The desired state that the VolumeReconciler sends to a volume server. */
export interface ServerOrder {
  /** The Volume's generation. An order with a lower one than the last is stale, and is ignored. */
  generation: number;
  /** The image is enlarged to this many bytes. */
  size: number;
  /** Whether to make an empty file system if there is no image. */
  create: boolean;
  /** The only attachment to serve. The server replies once no other attachment can write any more. */
  attachment?: string;
}

export interface ServerReport {
  /** Absent if there is no image. */
  image?: { size: number; usedBytes: number };
  attachment?: string;
  disk: DiskSpace;
  problem?: VolumeProblem;
}

/** The name in a server's certificate. */
export function serverNameOf(volume: string): string {
  return `${volume}.volumes.ebbtide.invalid`;
}
