import type { Bytes } from '@ebbtide/backup';
import { createFolderDurably, hasCode } from '@ebbtide/files';
import { EbbtideError } from '@ebbtide/sdk';
import { diskSpaceOf, reserveOf, type DiskSpace } from '@ebbtide/volumes';

const NO_ROOM = "The installation's disk has no room for the backup. Its operator must free some space.";

export function isNoRoom(error: unknown): boolean {
  return error instanceof EbbtideError && error.message === NO_ROOM;
}

/** Stored backups leave twice the reserve free, so that they fail before volumes on the same disk stall. */
export function backupSpaceOf(folder: string, reserve: number | undefined): DiskSpace {
  const { room, total } = diskSpaceOf(folder, reserve);
  return { room: room - reserveOf(total, reserve), total };
}

export function ifMissing(error: unknown): undefined {
  if (hasCode(error, 'ENOENT')) return undefined;
  throw error;
}

/** Passes a stream through on its way into `folder`, and throws before it would use that disk's reserved free space. */
export async function* withinReserve(
  content: Bytes,
  folder: string,
  reserve: number | undefined,
  spaceOf = diskSpaceOf,
): AsyncGenerator<Uint8Array> {
  await createFolderDurably(folder);
  for await (const piece of content) {
    if (spaceOf(folder, reserve).room < piece.length) throw new EbbtideError('unavailable', NO_ROOM);
    yield piece;
  }
}
