import { readFileSync, statSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import { decodeText } from '@ebbtide/files';
import { MEBIBYTE, messageOf } from '@ebbtide/sdk';
import { loadAll } from 'js-yaml';
import * as z from 'zod';
import { file } from './values';
import { checked } from './yaml-file';

// The message of each error here continues a sentence about the bundle.

export const MAX_BUNDLE_BYTES = 16 * MEBIBYTE;
const NEEDED = ['externalsecrets', 'clustersecretstores'].map((plural) => `${plural}.external-secrets.io`);

const crd = z.object({
  metadata: z.object({ name: z.string().endsWith('.external-secrets.io') }),
  spec: z.looseObject({
    group: z.string(),
    names: z.looseObject({ plural: z.string() }),
    versions: z.array(z.looseObject({ name: z.string(), served: z.boolean() })),
  }),
});

export type BundledCrd = z.infer<typeof crd>;
export type EsoBundle = { crds: BundledCrd[] } | { url: string; sha256: string };

export function esoBundle(text: string): EsoBundle {
  if (/^https?:\/\//i.test(text)) {
    const [, url = '', sha256] = /^([^#]+)#sha256=([0-9a-f]{64})$/i.exec(text) ?? [];
    if (!sha256 || !URL.canParse(url))
      throw new Error('must end in #sha256= and the 64 digits of its hash, if it is a URL');
    return { url, sha256: sha256.toLowerCase() };
  }
  const stats = statSync(file(text));
  if (!stats.isFile() || stats.size > MAX_BUNDLE_BYTES)
    throw new Error(`must be a file of at most ${MAX_BUNDLE_BYTES} bytes`);
  return { crds: crdsIn(readFileSync(text)) };
}

/** A release's manifest also has Deployments and webhooks, which need nodes. Only its CRDs are taken. */
export function crdsIn(bytes: Buffer): BundledCrd[] {
  const crds = documentsIn(uncompressed(bytes))
    .flatMap((document) => (document?.kind?.endsWith?.('List') ? (document.items ?? []) : [document]))
    .filter((document) => document?.kind === 'CustomResourceDefinition')
    .map((document, index) =>
      checked(crd, document, `ESO's CRDs, but CRD number ${index + 1} is not one of them`),
    );
  const serves = (name: string): boolean =>
    crds.some(
      ({ metadata, spec }) =>
        metadata.name === name && spec.versions.some((each) => each.name === 'v1' && each.served),
    );
  const lacking = NEEDED.find((name) => !serves(name));
  if (lacking) throw new Error(`must have the CRD ${lacking} with the version v1, as ESO has since 0.16`);
  const byName = new Map(crds.map((each) => [each.metadata.name, each]));
  return Array.from(byName.values(), ({ metadata, spec }) => ({
    metadata,
    spec: { ...spec, conversion: { strategy: 'None' } },
  }));
}

/** ESO's CRDs fit in a ConfigMap only if they are compressed. */
function uncompressed(bytes: Buffer): Buffer {
  if (bytes[0] !== 0x1f || bytes[1] !== 0x8b) return bytes;
  try {
    return gunzipSync(bytes, { maxOutputLength: MAX_BUNDLE_BYTES });
  } catch (cause) {
    throw new Error(`must be a whole gzip file that holds at most ${MAX_BUNDLE_BYTES} bytes`, { cause });
  }
}

type Document = { kind?: string; items?: Document[] } | null;

function documentsIn(bytes: Buffer): Document[] {
  try {
    return loadAll(decodeText(bytes)) as Document[];
  } catch (cause) {
    throw new Error(`must be a YAML file: ${messageOf(cause).split('\n')[0] ?? ''}`, { cause });
  }
}
