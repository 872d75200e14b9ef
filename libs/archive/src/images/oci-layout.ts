import { createHash, randomUUID } from 'node:crypto';
import { createWriteStream } from 'node:fs';
import * as fs from 'node:fs/promises';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import type { Bytes } from '@ebbtide/backup';
import { createFolderDurably, listFolder, readIfPresent, syncFolder, writeDurably } from '@ebbtide/files';
import { Index, invalid, Manifest, OCI_TYPES, parseDocument, REF_NAME } from '@ebbtide/oci';
import { DIGEST_PATTERN, EbbtideError, IMAGE_LIMITS, type ImageBlob, type NamedImage } from '@ebbtide/sdk';
import { ifMissing } from '../files';
import type { StoredImage } from './image-store';

const LAYOUT = JSON.stringify({ imageLayoutVersion: '1.0.0' });
const LOADED_AT = 'dev.ebbtide.loaded-at';
const PIECE_BYTES = 2 ** 20;

/** One cluster's images, as a plain OCI image layout that other tools can read. */
export class OciLayout {
  private readonly blobs: string;
  private readonly uploads: string;

  constructor(private readonly folder: string) {
    this.blobs = join(folder, 'blobs/sha256');
    this.uploads = join(folder, 'uploads');
  }

  async images(): Promise<StoredImage[]> {
    const index = readIfPresent(join(this.folder, 'index.json'));
    if (index === undefined) return [];
    if (readIfPresent(join(this.folder, 'oci-layout'))?.replace(/\s/g, '') !== LAYOUT)
      throw new Error(`${this.folder} is not an OCI layout of version 1.0.0, which this version reads.`);
    const { manifests } = parseDocument(Index, Buffer.from(index), "The index of the cluster's images");
    const images: StoredImage[] = [];
    for (const { digest, annotations = {} } of manifests ?? [])
      images.push(
        await this.describe({ name: annotations[REF_NAME] ?? '', digest }, annotations[LOADED_AT] ?? ''),
      );
    return images;
  }

  async describe({ name, digest }: NamedImage, loadedAt: string): Promise<StoredImage> {
    const what = `The manifest of ${name}`;
    const content = await this.readDocument(digest, IMAGE_LIMITS.manifestBytes, what);
    const { mediaType, config, layers } = parseDocument(Manifest, content, what);
    const bare = (blob: ImageBlob): ImageBlob => ({ digest: blob.digest, size: blob.size });
    const manifest = { mediaType, digest, size: content.length };
    return { name, manifest, config: bare(config), layers: layers.map(bare), loadedAt };
  }

  async readDocument(digest: string, maxBytes: number, what: string): Promise<Buffer> {
    const size = await this.sizeOf(digest);
    if (size === undefined) throw invalid(`${what} is missing.`);
    if (size > maxBytes) throw invalid(`${what} has more than ${maxBytes} bytes.`);
    return fs.readFile(this.pathOf(digest));
  }

  async setImages(images: StoredImage[]): Promise<void> {
    const manifests = images
      .toSorted((a, b) => a.name.localeCompare(b.name))
      .map(({ name, manifest, loadedAt }) => ({
        ...manifest,
        annotations: { [REF_NAME]: name, [LOADED_AT]: loadedAt },
      }));
    // After a power cut, the index must not name a blob that is gone, and the blobs that it dropped are deleted next.
    await syncFolder(this.blobs);
    writeDurably(join(this.folder, 'oci-layout'), LAYOUT);
    const index = { schemaVersion: 2, mediaType: OCI_TYPES.index, manifests };
    writeDurably(join(this.folder, 'index.json'), JSON.stringify(index));
  }

  /** Undefined if the blob is not stored. */
  async sizeOf(digest: string): Promise<number | undefined> {
    return (await fs.stat(this.pathOf(digest)).catch(ifMissing))?.size;
  }

  async read(digest: string): Promise<Bytes> {
    const file = await fs.open(this.pathOf(digest)).catch(ifMissing);
    if (!file) throw new EbbtideError('not-found', `The cluster's images have no blob ${digest}.`);
    return file.createReadStream({ highWaterMark: PIECE_BYTES });
  }

  /** Creates the folders that `add` writes to. `add` does not, so that it can't bring an erased layout back. */
  async prepare(): Promise<void> {
    for (const folder of [this.blobs, this.uploads]) await createFolderDurably(folder);
  }

  async add({ digest, size }: ImageBlob, content: Bytes): Promise<void> {
    const draft = join(this.uploads, randomUUID());
    const hash = createHash('sha256');
    let bytes = 0;
    async function* measured(): AsyncGenerator<Uint8Array> {
      for await (const piece of content) {
        if ((bytes += piece.length) > size) throw invalid(`Blob ${digest} has more than its ${size} bytes.`);
        hash.update(piece);
        yield piece;
      }
    }
    try {
      await pipeline(
        measured,
        createWriteStream(draft, { mode: 0o600, flush: true, highWaterMark: PIECE_BYTES }),
      );
      const actual = `sha256:${hash.digest('hex')}`;
      if (actual !== digest)
        throw invalid(`What was sent as ${digest} has the wrong digest: it is ${actual}.`);
      await fs.rename(draft, this.pathOf(digest));
    } finally {
      await fs.rm(draft, { force: true });
    }
  }

  async removeBlobsExcept(kept: ImageBlob[]): Promise<void> {
    const digests = new Set(kept.map(({ digest }) => digest));
    for (const hex of listFolder(this.blobs))
      if (!digests.has(`sha256:${hex}`)) await fs.rm(join(this.blobs, hex), { force: true });
  }

  /** Removes the partial blobs that a crash has left. */
  removeUploads(): Promise<void> {
    return fs.rm(this.uploads, { recursive: true, force: true });
  }

  erase(): Promise<void> {
    return fs.rm(this.folder, { recursive: true, force: true, maxRetries: 3 });
  }

  private pathOf(digest: string): string {
    if (!DIGEST_PATTERN.test(digest)) throw invalid('That is not a SHA-256 digest.');
    return join(this.blobs, digest.slice('sha256:'.length));
  }
}
