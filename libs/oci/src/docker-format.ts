import { buffer } from 'node:stream/consumers';
import { IMAGE_LIMITS, messageOf } from '@ebbtide/sdk';
import { z } from 'zod';
import { compressionOf, decompress, MAGIC_BYTES } from './compression';
import {
  Config,
  digestOfStream,
  invalid,
  OCI_TYPES,
  runsOn,
  wrongPlatform,
  type Descriptor,
} from './documents';
import { requireDigest, titleOf, type FoundImage } from './found-image';
import type { TarFile, TarFiles } from './tar-files';

const Entry = z.object({
  Config: z.string(),
  RepoTags: z.array(z.string()).nullish(),
  Layers: z.array(z.string()).max(IMAGE_LIMITS.layers),
});

export type DockerEntry = z.infer<typeof Entry>;

/** The entries of `manifest.json`, which is the index of Docker's format. Empty if the archive has none. */
export async function dockerEntriesOf(tar: TarFiles): Promise<DockerEntry[]> {
  const file = tar.find('manifest.json');
  return file ? tar.parse(file, z.array(Entry).max(IMAGE_LIMITS.names)) : [];
}

export async function readDockerImage(
  tar: TarFiles,
  entry: DockerEntry,
  architecture: string,
): Promise<FoundImage> {
  const names = entry.RepoTags ?? [];
  const config = tar.get(entry.Config);
  // The configuration's file name is the only record of its digest.
  const [hex] = /[0-9a-f]{64}/.exec(entry.Config) ?? [];
  if (hex) requireDigest(config.path, config.digest, `sha256:${hex}`);
  const { rootfs, ...platform } = await tar.parse(config, Config);
  if (!runsOn(platform, architecture)) throw wrongPlatform(titleOf(names), [platform], architecture);
  const layers = entry.Layers.map((path) => tar.get(path));
  if (layers.length !== rootfs.diff_ids.length)
    throw invalid(
      `${titleOf(names)} has ${layers.length} layers, and its configuration lists ${rootfs.diff_ids.length}.`,
    );
  const descriptors: Descriptor[] = [];
  for (const [index, layer] of layers.entries())
    descriptors.push(await describeLayer(tar, layer, rootfs.diff_ids[index] ?? ''));
  const manifest = {
    schemaVersion: 2,
    mediaType: OCI_TYPES.manifest,
    config: { mediaType: OCI_TYPES.config, digest: config.digest, size: config.size },
    layers: descriptors,
  };
  return { names, manifest: Buffer.from(JSON.stringify(manifest)), config, layers };
}

/** `diffId` is the digest of the uncompressed layer. */
async function describeLayer(tar: TarFiles, layer: TarFile, diffId: string): Promise<Descriptor> {
  const { path, digest, size, offset } = layer;
  if (digest === diffId) return { mediaType: OCI_TYPES.layer, digest, size };
  const compression = compressionOf(await buffer(tar.read({ offset, size: Math.min(size, MAGIC_BYTES) })));
  const actual = compression
    ? await digestOfStream(decompress(tar.read(layer), compression)).catch((error: unknown) => {
        throw invalid(`The archive's file ${path} is damaged: ${messageOf(error)}.`);
      })
    : digest;
  requireDigest(path, actual, diffId);
  return { mediaType: `${OCI_TYPES.layer}+${compression ?? ''}`, digest, size };
}
