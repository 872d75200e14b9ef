import type { Bytes } from '@ebbtide/backup';
import type { ImageBlob, ImageLoad, ImageLoadRequest, NodeImage } from '@ebbtide/sdk';

export interface StoredImage extends Omit<NodeImage, 'blobs'> {
  config: ImageBlob;
  layers: ImageBlob[];
  loadedAt: string;
}

/** What a cluster's images must keep to. */
export interface ImageRules {
  quotaBytes: number;
  architecture: string;
}

/** Stores each cluster's own container images. Clusters share nothing, so none can learn what another has. */
export interface ImageStore {
  /** Sorted by name. */
  list(clusterId: string): Promise<StoredImage[]>;

  /** Refuses a load that would exceed the quota, before any of it is sent. */
  beginLoad(clusterId: string, request: ImageLoadRequest, rules: ImageRules): Promise<ImageLoad>;

  /** Resolves when the blob has been checked against its digest, and is on the disk. */
  addBlob(clusterId: string, load: string, digest: string, content: Bytes): Promise<void>;

  /** Gives all of the load's names to their new images at once, or none of them. */
  finishLoad(clusterId: string, load: string): Promise<StoredImage[]>;

  readBlob(clusterId: string, digest: string): Promise<Bytes>;

  /** Removes the name, and the blobs that no other image needs. */
  delete(clusterId: string, name: string): Promise<StoredImage>;
}

export function blobsOf({ manifest, config, layers }: StoredImage): ImageBlob[] {
  return [manifest, config, ...layers];
}

/** A blob that is listed several times counts once. */
export function sizeOfBlobs(blobs: ImageBlob[]): number {
  const sizes = new Map(blobs.map(({ digest, size }) => [digest, size]));
  return sizes.values().reduce((sum, size) => sum + size, 0);
}
