import { createHash } from 'node:crypto';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { writeAtomically } from '@ebbtide/files';
import { messageOf } from '@ebbtide/sdk';
import { crdsIn, MAX_BUNDLE_BYTES, type BundledCrd } from '@ebbtide/settings';
import type { SecretsSettings } from '../settings';

const DOWNLOAD_MS = 60_000;
const RETRY_MS = 10_000;

export interface Crd extends BundledCrd {
  digest: string;
  /** Whether the CRD has the field `vaultRole`, in which a secret store names its role in the vault. */
  namesRole: boolean;
}

/** ESO's CRDs. If the setting is a URL, it is downloaded when the first cluster needs it, and cached on disk. */
export class Bundle {
  private loading: Promise<Crd[]> | undefined;

  constructor(private readonly settings: Pick<SecretsSettings, 'esoBundle' | 'stateDir'>) {}

  crds(): Promise<Crd[]> {
    return (this.loading ??= this.load().then(
      (crds) =>
        crds.map((crd) => {
          const text = JSON.stringify(crd);
          return { ...crd, digest: sha256Of(text).slice(0, 16), namesRole: text.includes('"vaultRole"') };
        }),
      (cause: unknown) => {
        setTimeout(() => (this.loading = undefined), RETRY_MS).unref();
        throw new Error(`EBBTIDE_ESO_BUNDLE ${messageOf(cause)}.`, { cause });
      },
    ));
  }

  private async load(): Promise<BundledCrd[]> {
    const { esoBundle, stateDir } = this.settings;
    if (!esoBundle) throw new Error('is not set');
    if ('crds' in esoBundle) return esoBundle.crds;
    const { url, sha256 } = esoBundle;
    const file = join(stateDir, 'eso-bundles', `${sha256}.yaml`);
    const kept = fs.existsSync(file) ? fs.readFileSync(file) : undefined;
    if (kept && sha256Of(kept) === sha256) return crdsIn(kept);
    const bytes = await download(url);
    if (sha256Of(bytes) !== sha256)
      throw new Error(`pins the hash ${sha256}, but the download has the hash ${sha256Of(bytes)}`);
    writeAtomically(file, bytes);
    return crdsIn(bytes);
  }
}

/** The error is shown to tenants, so it leaves the URL out. */
async function download(url: string): Promise<Buffer> {
  const response = await fetch(url, { signal: AbortSignal.timeout(DOWNLOAD_MS) }).catch((error: Error) => {
    throw new Error(
      `could not be fetched (${(error.cause as NodeJS.ErrnoException | undefined)?.code ?? error.name})`,
    );
  });
  if (!response.ok) throw new Error(`could not be fetched (status ${response.status})`);
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  for await (const chunk of (response.body ?? []) as AsyncIterable<Uint8Array>) {
    if ((bytes += chunk.length) > MAX_BUNDLE_BYTES)
      throw new Error(`must have at most ${MAX_BUNDLE_BYTES} bytes`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

function sha256Of(content: string | Buffer): string {
  return createHash('sha256').update(content).digest('hex');
}
