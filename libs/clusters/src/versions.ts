import { join } from 'node:path';
import { KUBERNETES_VERSIONS } from '@ebbtide/sdk';
import { MAIN_VERSION, NODE_BUNDLE_FILE } from '@ebbtide/settings';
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
    return KUBERNETES_VERSIONS.filter((version) => this.find(version));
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
    if (version === MAIN_VERSION) return nodeBundle;
    return kubeVersionsDir?.minors.includes(version)
      ? join(kubeVersionsDir.path, version, NODE_BUNDLE_FILE)
      : undefined;
  }
}
