import { createHash } from 'node:crypto';
import { DIGEST_PATTERN, EbbtideError, IMAGE_LIMITS } from '@ebbtide/sdk';
import { z } from 'zod';

export const OCI_TYPES = {
  index: 'application/vnd.oci.image.index.v1+json',
  manifest: 'application/vnd.oci.image.manifest.v1+json',
  config: 'application/vnd.oci.image.config.v1+json',
  layer: 'application/vnd.oci.image.layer.v1.tar',
} as const;

export const INDEX_TYPES: string[] = [
  OCI_TYPES.index,
  'application/vnd.docker.distribution.manifest.list.v2+json',
];

/** The annotation that names an entry of an OCI layout's index. */
export const REF_NAME = 'org.opencontainers.image.ref.name';

const digest = z.string().regex(DIGEST_PATTERN, 'it must be a SHA-256 digest');
const platform = z.object({ os: z.string().max(64), architecture: z.string().max(64) });
const descriptor = z.object({
  mediaType: z.string().max(255),
  digest,
  size: z.int().nonnegative(),
  platform: platform.optional(),
  annotations: z.record(z.string(), z.string()).optional(),
});

export const Index = z.object({ manifests: z.array(descriptor).max(IMAGE_LIMITS.names).nullable() });

export const Manifest = z.object({
  schemaVersion: z.literal(2),
  mediaType: z
    .enum([OCI_TYPES.manifest, 'application/vnd.docker.distribution.manifest.v2+json'])
    .default(OCI_TYPES.manifest),
  config: descriptor,
  layers: z.array(descriptor).max(IMAGE_LIMITS.layers),
});

export const Config = platform.extend({ rootfs: z.object({ diff_ids: z.array(digest) }) });

export type Descriptor = z.infer<typeof descriptor>;
export type Platform = z.infer<typeof platform>;

/** `what` names the document at the start of an error. */
export function parseDocument<T>(schema: z.ZodType<T>, content: Buffer, what: string): T {
  let value: unknown;
  try {
    value = JSON.parse(content.toString());
  } catch {
    throw invalid(`${what} is not JSON.`);
  }
  const { data, error } = schema.safeParse(value);
  if (!error) return data;
  const { path = [], message = '' } = error.issues[0] ?? {};
  throw invalid(`${what} is invalid${path.length > 0 ? ` at ${path.join('.')}` : ''}: ${message}.`);
}

export function runsOn({ os, architecture }: Platform, wanted: string): boolean {
  return os === 'linux' && architecture === wanted;
}

export function wrongPlatform(image: string, platforms: Platform[], wanted: string): EbbtideError {
  const built = [...new Set(platforms.map(({ os, architecture }) => `${os}/${architecture}`))].join(', ');
  return invalid(
    `${image} is built for ${built || 'no platform'}, and the cluster's nodes run linux/${wanted}. Build it with --platform linux/${wanted}.`,
  );
}

export function digestOf(content: Buffer): string {
  return `sha256:${createHash('sha256').update(content).digest('hex')}`;
}

export async function digestOfStream(content: AsyncIterable<Uint8Array>): Promise<string> {
  const hash = createHash('sha256');
  for await (const piece of content) hash.update(piece);
  return `sha256:${hash.digest('hex')}`;
}

export function invalid(message: string): EbbtideError {
  return new EbbtideError('invalid', message);
}
