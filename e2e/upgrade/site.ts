import { join } from 'node:path';
import type * as Sdk from '@ebbtide/sdk';
import { releasedSdk } from '@ebbtide/testbed';
import type { TestCluster } from '../support/cluster';
import type { Installation } from '../support/installation';

/** An installation of the latest release, whose `ebb` is that release's before and after the upgrade. */
export interface Site {
  installation: Installation;
  /** The release's checkout. */
  release: string;
  /** Upgrades it to this checkout as the manual says, and returns when nothing of the release serves the cluster. */
  upgrade(awake: TestCluster<Installation>): Promise<void>;
}

/** The release's own package of the SDK, and its client of the installation. */
export async function releasedSdkOf({ installation: { env, ca }, release }: Site) {
  const sdk: typeof Sdk = await import(releasedSdk(release));
  return { sdk, api: new sdk.GatewayClient({ url: env['EBB_URL']!, token: env['EBB_TOKEN'], ca }) };
}

/** `ebb cluster backup` and `ebb cluster restore`, with files in the installation's folder. */
export function backupFiles(installation: Installation) {
  const key = ['--key-file', join(installation.dir, 'backup.key')];
  const pathOf = (file: string) => join(installation.dir, `${file}.backup`);
  return {
    save: (cluster: string, file: string, ...flags: string[]) =>
      installation.ebb('cluster', 'backup', cluster, '-o', pathOf(file), ...key, ...flags),
    restore: (cluster: string, file: string) =>
      installation.ebb('cluster', 'restore', cluster, '-f', pathOf(file), ...key, '--wait'),
  };
}
