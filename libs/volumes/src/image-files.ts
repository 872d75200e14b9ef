import { join } from 'node:path';

/** Format 1 is a sparse raw disk that is one ext4 file system, with no partition table. */
export const IMAGE_FILE = 'image-v1.raw';

/** The folder that holds one Volume's image in the `process` runtime. `volume` is the resource's name. */
export function volumeFolder(stateDir: string, volume: string): string {
  return join(stateDir, 'volumes', volume);
}
