import {
  Config,
  Index,
  INDEX_TYPES,
  invalid,
  Manifest,
  REF_NAME,
  runsOn,
  wrongPlatform,
  type Descriptor,
  type Platform,
} from './documents';
import { requireDigest, titleOf, type FoundImage } from './found-image';
import type { TarFile, TarFiles } from './tar-files';

/** Docker and containerd put an image's full name here, and only its tag in `REF_NAME`. */
const FULL_NAME = 'io.containerd.image.name';
/** The most manifests and nested indexes that are looked at for one name. */
const MAX_CANDIDATES = 200;

/** The images of an OCI layout, each for the given architecture. Empty if the archive is not such a layout. */
export async function readOciImages(tar: TarFiles, architecture: string): Promise<FoundImage[]> {
  const index = tar.find('index.json');
  const entries = (index && (await tar.parse(index, Index)).manifests) ?? [];
  // Entries with one name are the platforms of one image. So are entries that have a platform and no name.
  const groups = Map.groupBy(
    entries.filter((entry) => !isAttachment(entry)),
    (entry) => nameOf(entry) ?? (entry.platform ? '' : entry.digest),
  );
  const images: FoundImage[] = [];
  for (const group of groups.values()) {
    const names = group.slice(0, 1).flatMap((entry) => nameOf(entry) ?? []);
    images.push(await choosePlatform(tar, group, names, architecture));
  }
  return images;
}

function nameOf({ annotations = {} }: Descriptor): string | undefined {
  const reference = annotations[REF_NAME] ?? '';
  return annotations[FULL_NAME] ?? (/[/:]/.test(reference) ? reference : undefined);
}

/** Whether the entry is a signature or an attestation of an image, as BuildKit and containerd mark those. */
function isAttachment({ platform, annotations = {} }: Descriptor): boolean {
  return platform?.os === 'unknown' || 'io.containerd.manifest.subject' in annotations;
}

async function choosePlatform(
  tar: TarFiles,
  entries: Descriptor[],
  names: string[],
  architecture: string,
): Promise<FoundImage> {
  const others: Platform[] = [];
  const candidates = [...entries];
  for (const entry of candidates) {
    if (candidates.length > MAX_CANDIDATES)
      throw invalid(`${titleOf(names)} has more than ${MAX_CANDIDATES} manifests.`);
    if (isAttachment(entry)) continue;
    if (entry.platform && !runsOn(entry.platform, architecture)) {
      others.push(entry.platform);
      continue;
    }
    // `docker save` lists every platform of an image, but includes only those that were pulled.
    if (entry.platform && !tar.find(pathOf(entry)))
      throw invalid(
        `${titleOf(names)} was saved without its files for linux/${architecture}. Pull it with --platform linux/${architecture}, and save it again.`,
      );
    const manifest = blobOf(tar, entry);
    if (INDEX_TYPES.includes(entry.mediaType)) {
      candidates.push(...((await tar.parse(manifest, Index)).manifests ?? []));
      continue;
    }
    const parsed = await tar.parse(manifest, Manifest);
    const config = blobOf(tar, parsed.config);
    const platform = await tar.parse(config, Config);
    if (runsOn(platform, architecture))
      return { names, manifest, config, layers: parsed.layers.map((layer) => blobOf(tar, layer)) };
    others.push(platform);
  }
  throw wrongPlatform(titleOf(names), others, architecture);
}

function pathOf({ digest }: Descriptor): string {
  return `blobs/${digest.replace(':', '/')}`;
}

function blobOf(tar: TarFiles, descriptor: Descriptor): TarFile {
  const file = tar.get(pathOf(descriptor));
  requireDigest(file.path, file.digest, descriptor.digest);
  if (file.size !== descriptor.size)
    throw invalid(
      `The archive's file ${file.path} has ${file.size} bytes, and should have ${descriptor.size}.`,
    );
  return file;
}
