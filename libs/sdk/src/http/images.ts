import { EbbtideError } from '../errors';

export const IMAGE_LIMITS = {
  /** The most names that a cluster's images may have. */
  names: 200,
  /** overlayfs stacks no more than this. */
  layers: 127,
  /** The most manifests, configurations and layers in one load. */
  blobs: 300,
  manifestBytes: 2 ** 18,
  configBytes: 2 ** 22,
} as const;

export const DIGEST_PATTERN = /^sha256:[0-9a-f]{64}$/;
export const BLOB_TYPE = 'application/octet-stream';

export const IMAGE_NAME_HINT =
  'a lowercase repository with an optional registry and tag, such as ghcr.io/me/app:1';
const HOST = /^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*(:\d{1,5})?$/i;
const PATH_AND_TAG = /^([a-z0-9]+(?:(?:[._/]|__|-+)[a-z0-9]+)*)(?::(\w[\w.-]{0,127}))?$/;
const MAX_NAME_LENGTH = 255;

/** Completes an image's name as a kubelet does: `app` is `docker.io/library/app:latest`. Undefined if it is invalid. */
export function parseImageName(name: string): string | undefined {
  if (name.length > MAX_NAME_LENGTH) return undefined;
  const [first = '', ...rest] = name.split('/');
  const hasHost = rest.length > 0 && (/[.:]/.test(first) || first === 'localhost');
  const host = hasHost && first !== 'index.docker.io' ? first : 'docker.io';
  const [, path, tag = 'latest'] = PATH_AND_TAG.exec(hasHost ? rest.join('/') : name) ?? [];
  if (!path || !HOST.test(host)) return undefined;
  const full = `${host}/${host === 'docker.io' && !path.includes('/') ? 'library/' : ''}${path}:${tag}`;
  return full.length > MAX_NAME_LENGTH ? undefined : full;
}

/** Like `parseImageName`, but throws for an invalid name. */
export function fullImageName(name: string): string {
  const full = parseImageName(name);
  if (full) return full;
  const shown = JSON.stringify(name.slice(0, MAX_NAME_LENGTH));
  throw new EbbtideError(
    'invalid',
    `${shown} is not an image's name. A name is ${IMAGE_NAME_HINT}, and has at most ${MAX_NAME_LENGTH} characters.`,
  );
}

/** A manifest, a configuration or a layer. */
export interface ImageBlob {
  digest: string;
  size: number;
}

export interface NamedImage {
  name: string;
  /** The digest of its manifest. */
  digest: string;
}

/** An image that has been loaded into a cluster. */
export interface ImageReport {
  name: string;
  /** The digest of its manifest. */
  digest: string;
  /** The digest of its configuration, which `docker images` shows as the image's ID. */
  id: string;
  /** Its stored size, including the layers that it shares with other images. */
  bytes: number;
  loadedAt: string;
}

export interface ClusterImages {
  images: ImageReport[];
  /** The stored size of all images, in which a shared layer counts once. */
  usedBytes: number;
  quotaBytes: number;
  /** The architecture of the cluster's nodes, as images name it. */
  architecture: string;
}

/** A load that has begun. Nothing changes for the cluster until it is finished. */
export interface ImageLoad {
  id: string;
  /** The digests of the blobs that must be sent, because the cluster does not have them. */
  missing: string[];
}

export interface ImageChange {
  /** The images that were loaded or deleted. */
  images: ImageReport[];
  /** The nodes that have not confirmed the change. Until they do, they may start pods from the old image. */
  unconfirmedNodes: string[];
}

/** Images to load, with the content of their blobs. */
export interface ImageSource {
  images: NamedImage[];
  blobs: ImageBlob[];
  read(digest: string): AsyncIterable<Uint8Array>;
}

export interface LoadedImages extends ImageChange {
  /** The blobs that had to be sent. */
  sent: ImageBlob[];
}

/** Where a node asks the gateway for its cluster's `NodeImage`s, and, below that, for a blob by its digest. */
export const NODE_IMAGES_PATH = '/v1/images/';

/** What a node needs to know to serve an image to its container runtime. */
export interface NodeImage {
  name: string;
  manifest: ImageBlob & { mediaType: string };
  /** The digests of its configuration and layers. */
  blobs: string[];
}
