import { join } from 'node:path';
import type { Bytes } from '@ebbtide/backup';
import type { Clock } from '@ebbtide/clock';
import { KeyedMutex } from '@ebbtide/concurrency';
import { Config, invalid, parseDocument, runsOn, wrongPlatform } from '@ebbtide/oci';
import {
  EbbtideError,
  formatBytes,
  fullImageName,
  IMAGE_LIMITS,
  type ImageBlob,
  type ImageLoad,
  type ImageLoadRequest,
  type NamedImage,
} from '@ebbtide/sdk';
import { diskSpaceOf, reserveOf } from '@ebbtide/volumes';
import { blobsOf, sizeOfBlobs, type ImageRules, type ImageStore, type StoredImage } from './image-store';
import { OciLayout } from './oci-layout';
import { OpenLoads, type OpenLoad } from './open-loads';

/** The free space is measured again after this many bytes. */
const SPACE_CHECK_BYTES = 2 ** 22;

/** Keeps one OCI layout for each cluster, in a folder that is named after the cluster's id. */
export class DiskImageStore implements ImageStore {
  private readonly mutex = new KeyedMutex();
  private readonly loads: OpenLoads;

  constructor(
    private readonly clock: Pick<Clock, 'now'>,
    private readonly folder: string,
    private readonly reserve?: number,
  ) {
    this.loads = new OpenLoads(clock);
  }

  list(clusterId: string): Promise<StoredImage[]> {
    return this.withLayout(clusterId, (layout) => layout.images());
  }

  beginLoad(clusterId: string, request: ImageLoadRequest, rules: ImageRules): Promise<ImageLoad> {
    return this.withLayout(clusterId, async (layout) => {
      const images = request.images.map(({ name, digest }) => ({ name: fullImageName(name), digest }));
      const named = {
        images: [...new Map(images.map((each) => [each.name, each])).values()],
        blobs: request.blobs,
      };
      const stored = await layout.images();
      requireWithinLimits(stored, named, rules);
      const missing = new Set<string>();
      for (const { digest, size } of named.blobs) {
        const storedSize = await layout.sizeOf(digest);
        if (storedSize === undefined) missing.add(digest);
        else if (storedSize !== size) throw invalid(`Blob ${digest} has ${storedSize} bytes, not ${size}.`);
      }
      if (this.loads.of(clusterId).length === 0) await layout.removeUploads();
      const { id } = this.loads.open(clusterId, named, rules);
      await this.sweep(clusterId, layout, stored);
      await layout.prepare();
      return { id, missing: [...missing] };
    });
  }

  async addBlob(clusterId: string, id: string, digest: string, content: Bytes): Promise<void> {
    const { blobs, receiving } = this.loads.use(clusterId, id);
    // If a digest is listed twice, the quota was checked with its last size.
    const blob = blobs.findLast((each) => each.digest === digest);
    if (!blob) throw invalid(`The load does not list the blob ${digest}.`);
    if (receiving.has(digest)) throw new EbbtideError('conflict', `Blob ${digest} is already being sent.`);
    receiving.add(digest);
    await this.layoutOf(clusterId)
      .add(blob, this.guarded(clusterId, id, content))
      .finally(() => receiving.delete(digest));
  }

  finishLoad(clusterId: string, id: string): Promise<StoredImage[]> {
    return this.withLayout(clusterId, async (layout) => {
      const load = this.loads.use(clusterId, id);
      try {
        const loaded: StoredImage[] = [];
        for (const image of load.images) loaded.push(await this.verify(layout, load, image));
        const stored = await layout.images();
        requireWithinLimits(stored, { images: load.images, blobs: loaded.flatMap(blobsOf) }, load.rules);
        await layout.setImages([...notReplaced(stored, loaded), ...loaded]);
        return loaded;
      } finally {
        this.loads.close(clusterId, id);
        await this.sweep(clusterId, layout, await layout.images());
      }
    });
  }

  readBlob(clusterId: string, digest: string): Promise<Bytes> {
    return this.layoutOf(clusterId).read(digest);
  }

  delete(clusterId: string, name: string): Promise<StoredImage> {
    return this.withLayout(clusterId, async (layout) => {
      const [stored, fullName] = [await layout.images(), fullImageName(name)];
      const deleted = stored.find((image) => image.name === fullName);
      if (!deleted) throw new EbbtideError('not-found', `The cluster has no image ${fullName}.`);
      const kept = stored.filter((image) => image !== deleted);
      await layout.setImages(kept);
      await this.sweep(clusterId, layout, kept);
      return deleted;
    });
  }

  erase(clusterId: string): Promise<void> {
    return this.withLayout(clusterId, (layout) => {
      this.loads.close(clusterId);
      return layout.erase();
    });
  }

  /** The client has checked the same, but is not trusted. */
  private async verify(layout: OciLayout, { rules }: OpenLoad, named: NamedImage): Promise<StoredImage> {
    const image = await layout.describe(named, new Date(this.clock.now()).toISOString());
    for (const { digest, size } of blobsOf(image))
      if ((await layout.sizeOf(digest)) !== size)
        throw invalid(
          `The image ${image.name} needs the blob ${digest} of ${size} bytes, which was not sent.`,
        );
    const what = `The configuration of ${image.name}`;
    const content = await layout.readDocument(image.config.digest, IMAGE_LIMITS.configBytes, what);
    const config = parseDocument(Config, content, what);
    if (!runsOn(config, rules.architecture))
      throw wrongPlatform(`The image ${image.name}`, [config], rules.architecture);
    return image;
  }

  /** Ends an upload when its load is cancelled or the disk is short. */
  private async *guarded(clusterId: string, id: string, content: Bytes): AsyncGenerator<Uint8Array> {
    let unchecked = SPACE_CHECK_BYTES;
    for await (const piece of content) {
      this.loads.use(clusterId, id);
      if ((unchecked += piece.length) > SPACE_CHECK_BYTES) {
        this.requireRoom();
        unchecked = 0;
      }
      yield piece;
    }
  }

  /** Images leave three times the reserve free, so that they are refused before backups on the same disk fail. */
  private requireRoom(): void {
    const { room, total } = diskSpaceOf(this.folder, this.reserve);
    if (room < 2 * reserveOf(total, this.reserve))
      throw new EbbtideError(
        'unavailable',
        "The installation's disk has no room for the image. Its operator must free some space.",
      );
  }

  /** A load keeps a blob only at the size that it declared, because the quota was checked with that. */
  private async sweep(clusterId: string, layout: OciLayout, images: StoredImage[]): Promise<void> {
    const kept: ImageBlob[] = images.flatMap(blobsOf);
    this.loads.cancelSurplus(clusterId, kept);
    for (const { blobs } of this.loads.of(clusterId))
      for (const [digest, size] of new Map(blobs.map((blob) => [blob.digest, blob.size])))
        if (((await layout.sizeOf(digest)) ?? size) === size) kept.push({ digest, size });
    await layout.removeBlobsExcept(kept);
  }

  private withLayout<T>(clusterId: string, work: (layout: OciLayout) => Promise<T>): Promise<T> {
    return this.mutex.run(clusterId, () => work(this.layoutOf(clusterId)));
  }

  private layoutOf(clusterId: string): OciLayout {
    return new OciLayout(join(this.folder, clusterId));
  }
}

function notReplaced(stored: StoredImage[], loaded: { name: string }[]): StoredImage[] {
  return stored.filter(({ name }) => !loaded.some((image) => image.name === name));
}

function requireWithinLimits(
  stored: StoredImage[],
  load: ImageLoadRequest,
  { quotaBytes }: ImageRules,
): void {
  const kept = notReplaced(stored, load.images);
  if (kept.length + load.images.length > IMAGE_LIMITS.names)
    throw new EbbtideError(
      'too-large',
      `A cluster may have at most ${IMAGE_LIMITS.names} images. Delete some with \`ebb image delete\`.`,
    );
  const bytes = sizeOfBlobs([...kept.flatMap(blobsOf), ...load.blobs]);
  if (bytes > quotaBytes)
    throw new EbbtideError(
      'too-large',
      `The cluster's images would take ${formatBytes(bytes)}, which is over their quota of ${formatBytes(quotaBytes)}. Delete some with \`ebb image delete\`, or ask the operator to raise EBBTIDE_IMAGE_QUOTA.`,
    );
}
