import { join } from 'node:path';
import type { VersionReport } from '@ebbtide/sdk';
import { MAIN_VERSION, NODE_BUNDLE_FILE } from '@ebbtide/settings';
import { minorOf, minorsOf } from '@ebbtide/toolchain';
import { Injectable } from '@nestjs/common';
import { ClusterSettings } from './settings';
import { notOffered } from './version-change';

/**
 * The Kubernetes minor versions that this installation offers. Paths stay as the operator gave them, so a symbolic
 * link is resolved only when the file is used.
 */
@Injectable()
export class Versions {
  constructor(private readonly settings: ClusterSettings) {}

  /** Oldest first. */
  offered(): string[] {
    return minorsOf().filter((version) => this.find(version));
  }

  /** The version of a new cluster, unless it asks for another. */
  newest(): string {
    const newest = this.offered().at(-1);
    if (!newest) throw new Error('The settings offer no Kubernetes version.');
    return newest;
  }

  /** Every version of the catalogue, oldest first. */
  reports(now: number): VersionReport[] {
    return minorsOf().map((version) => {
      const { endOfLife } = minorOf(version);
      return {
        version,
        offered: Boolean(this.find(version)),
        endOfLife,
        ended: now >= Date.parse(endOfLife),
      };
    });
  }

  /** Throws for a version that is not offered. */
  bundleOf(version: string): string {
    const bundle = this.find(version);
    if (bundle) return bundle;
    throw notOffered(version, this.offered());
  }

  private find(version: string): string | undefined {
    const { runtime, pods, nodeBundles, nodeBundle, kubeVersionsDir } = this.settings;
    if (runtime === 'kubernetes') return version in pods.images ? nodeBundles[version] : undefined;
    if (version === MAIN_VERSION && nodeBundle) return nodeBundle;
    return kubeVersionsDir?.minors.includes(version)
      ? join(kubeVersionsDir.path, version, NODE_BUNDLE_FILE)
      : undefined;
  }
}
