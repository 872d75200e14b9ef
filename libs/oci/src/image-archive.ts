import { Readable } from 'node:stream';
import { fullImageName, IMAGE_LIMITS, type ImageSource, type NamedImage } from '@ebbtide/sdk';
import { dockerEntriesOf, readDockerImage } from './docker-format';
import { digestOf, invalid } from './documents';
import type { FoundImage } from './found-image';
import { readOciImages } from './oci-format';
import { openSeekable, type ArchiveInput } from './seekable';
import { TarFiles, type TarFile } from './tar-files';

export interface ArchiveOptions {
  /** Which image to take from a multi-platform index. An image that lacks it is refused. */
  architecture: string;
  /** Replaces the name of the archive's only image. */
  name?: string;
}

/** Opens what `docker save`, `podman save` or an OCI tool has written, and checks every digest in it. */
export async function openImageArchive(
  input: ArchiveInput,
  { architecture, name }: ArchiveOptions,
): Promise<ImageSource & AsyncDisposable> {
  const fullName = name === undefined ? undefined : fullImageName(name);
  const file = await openSeekable(input);
  try {
    const tar = await TarFiles.scan(file);
    const found = await findImages(tar, architecture);
    const parts = found.flatMap(({ manifest, config, layers }) => [manifest, config, ...layers]);
    const contents = new Map(parts.map((part) => [digestOfPart(part), part]));
    if (contents.size > IMAGE_LIMITS.blobs)
      throw invalid(`The archive's images have more than ${IMAGE_LIMITS.blobs} layers and manifests.`);
    return {
      images: nameImages(found, fullName),
      blobs: [...contents].map(([digest, part]) => ({
        digest,
        size: Buffer.isBuffer(part) ? part.length : part.size,
      })),
      read: (digest) => {
        const part = contents.get(digest);
        if (!part) throw invalid(`The archive has no blob ${digest}.`);
        return Buffer.isBuffer(part) ? Readable.from([part]) : tar.read(part);
      },
      [Symbol.asyncDispose]: () => file.close(),
    };
  } catch (error) {
    await file.close();
    throw error;
  }
}

/** Docker 25 and later write both formats into one archive. Only the OCI layout can hold several platforms. */
async function findImages(tar: TarFiles, architecture: string): Promise<FoundImage[]> {
  const [images, entries] = [await readOciImages(tar, architecture), await dockerEntriesOf(tar)];
  for (const image of images.filter(({ names }) => names.length === 0))
    image.names = entries.find(({ Config }) => tar.find(Config) === image.config)?.RepoTags ?? [];
  if (images.length === 0)
    for (const entry of entries) images.push(await readDockerImage(tar, entry, architecture));
  if (images.length === 0)
    throw invalid(
      'The archive lists no image in index.json or manifest.json. Write it with `docker save`, not `docker export`.',
    );
  return images;
}

function nameImages(found: FoundImage[], name: string | undefined): NamedImage[] {
  const digests = [...new Set(found.map(({ manifest }) => digestOfPart(manifest)))];
  if (name !== undefined) {
    if (digests.length > 1)
      throw invalid(`The archive has ${digests.length} images, so one name can't be given.`);
    return digests.map((digest) => ({ name, digest }));
  }
  return found.flatMap(({ names, manifest }) => {
    if (names.length === 0)
      throw invalid('An image in the archive has no name. Save it by its name, or give it one with --name.');
    return names.map((each) => ({ name: fullImageName(each), digest: digestOfPart(manifest) }));
  });
}

function digestOfPart(part: TarFile | Buffer): string {
  return Buffer.isBuffer(part) ? digestOf(part) : part.digest;
}
