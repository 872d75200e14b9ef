import { createHash } from 'node:crypto';
import * as fs from 'node:fs';
import { dirname, join } from 'node:path';
import { writeTar, type Layer } from './layers';
import { stage } from './stage';

export const MANIFEST_TYPE = 'application/vnd.oci.image.manifest.v1+json';

export interface Image {
  /** The last segment of the image's repository name. */
  name: string;
  tag: string;
  layers: Layer[];
  /** The field names are those of the OCI image specification. */
  config: {
    Entrypoint?: string[];
    Cmd?: string[];
    Env?: string[];
    User?: string;
    Labels?: Record<string, string>;
  };
}

export interface Document {
  mediaType: string;
  digest: string;
  size: number;
  text: string;
}

/** The image's config and manifest. They contain no timestamps, so the same layers give the same digest. */
export function documentsOf({ layers, config: given }: Image): { config: Document; manifest: Document } {
  const config = documentOf('application/vnd.oci.image.config.v1+json', {
    architecture: process.arch === 'x64' ? 'amd64' : process.arch,
    os: 'linux',
    config: { Env: ['PATH=/usr/local/bin:/usr/sbin:/usr/bin:/bin'], ...given },
    rootfs: { type: 'layers', diff_ids: layers.map(({ diffId }) => diffId) },
  });
  const manifest = {
    schemaVersion: 2,
    mediaType: MANIFEST_TYPE,
    config: descriptorOf(config),
    layers: layers.map(descriptorOf),
  };
  return { config, manifest: documentOf(MANIFEST_TYPE, manifest) };
}

/** An OCI layout in a tar file, as `ctr images import`, `kind load image-archive` and skopeo read it. */
export async function writeArchive(file: string, registry: string, image: Image): Promise<void> {
  const { config, manifest } = documentsOf(image);
  const annotations = {
    'io.containerd.image.name': `${registry}/${image.name}:${image.tag}`,
    'org.opencontainers.image.ref.name': image.tag,
  };
  const pathOf = (digest: string): string => `blobs/${digest.replace(':', '/')}`;
  fs.mkdirSync(dirname(file), { recursive: true });
  const draft = fs.mkdtempSync(join(dirname(file), '.draft-'));
  try {
    stage(join(draft, 'root'), {
      'oci-layout': { text: '{"imageLayoutVersion":"1.0.0"}' },
      'index.json': {
        text: JSON.stringify({ schemaVersion: 2, manifests: [{ ...descriptorOf(manifest), annotations }] }),
      },
      ...Object.fromEntries([config, manifest].map(({ digest, text }) => [pathOf(digest), { text }])),
      ...Object.fromEntries(image.layers.map(({ digest, file: link }) => [pathOf(digest), { link }])),
    });
    await writeTar(join(draft, 'root'), join(draft, 'image.tar'), '--dereference');
    fs.renameSync(join(draft, 'image.tar'), file);
  } finally {
    fs.rmSync(draft, { recursive: true });
  }
}

function documentOf(mediaType: string, value: object): Document {
  const text = JSON.stringify(value);
  const digest = `sha256:${createHash('sha256').update(text).digest('hex')}`;
  return { mediaType, digest, size: Buffer.byteLength(text), text };
}

function descriptorOf({ mediaType, digest, size }: Layer | Document): object {
  return { mediaType, digest, size };
}
