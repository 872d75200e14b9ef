// Builds small image archives for tests.
import { buffer } from 'node:stream/consumers';
import { pack } from 'tar-stream';
import { digestOf, OCI_TYPES } from './documents';

/** By path. An object that is not a buffer is written as JSON, unless it is a link. */
export type TarContent = Record<string, Buffer | object | { symlink: string }>;

export function tarOf(files: TarContent): Promise<Buffer> {
  const tar = pack();
  for (const [name, content] of Object.entries(files)) {
    if ('symlink' in content) tar.entry({ name, type: 'symlink', linkname: content.symlink });
    else tar.entry({ name, mtime: new Date(0) }, bytesOf(content));
  }
  tar.finalize();
  return buffer(tar as AsyncIterable<Buffer>);
}

export function bytesOf(content: Buffer | object): Buffer {
  return Buffer.isBuffer(content) ? content : Buffer.from(JSON.stringify(content));
}

export function hexOf(content: Buffer | object): string {
  return digestOf(bytesOf(content)).slice('sha256:'.length);
}

export function configOf(layers: Buffer[], architecture = 'amd64'): object {
  return { os: 'linux', architecture, rootfs: { type: 'layers', diff_ids: layers.map(digestOf) } };
}

export function descriptorOf(mediaType: string, content: Buffer | object): object {
  return { mediaType, digest: digestOf(bytesOf(content)), size: bytesOf(content).length };
}

/** An image's blobs as an OCI layout holds them, and the entry that an index has for it. */
export function ociImage(layers: Buffer[], architecture = 'amd64'): { files: TarContent; entry: object } {
  const config = configOf(layers, architecture);
  const manifest = {
    schemaVersion: 2,
    config: descriptorOf(OCI_TYPES.config, config),
    layers: layers.map((layer) => descriptorOf(OCI_TYPES.layer, layer)),
  };
  return { files: blobFiles(manifest, config, ...layers), entry: descriptorOf(OCI_TYPES.manifest, manifest) };
}

export function blobFiles(...blobs: (Buffer | object)[]): TarContent {
  return Object.fromEntries(blobs.map((blob) => [`blobs/sha256/${hexOf(blob)}`, blob]));
}

/** The files that `docker save` wrote before version 25. */
export function dockerFiles(names: string[] | null, layers: Buffer[], architecture?: string): TarContent {
  const config = configOf(layers, architecture);
  const files = Object.fromEntries(layers.map((layer, index) => [`${index}/layer.tar`, layer]));
  const entry = { Config: `${hexOf(config)}.json`, RepoTags: names, Layers: Object.keys(files) };
  return { ...files, [entry.Config]: config, 'manifest.json': [entry] };
}
