import { join } from 'node:path';
import { EbbtideError, KUBERNETES_VERSIONS } from '@ebbtide/sdk';
import { MAIN_VERSION, NODE_BUNDLE_FILE } from '@ebbtide/settings';
import { Injectable } from '@nestjs/common';
import { GatewaySettings } from '../settings';
import type { ProgramName } from './runtime';

/** The paths as the operator gave them: a link is followed only when the file is used. */
export interface VersionFiles {
  programs: Record<ProgramName, string>;
  nodeBundle: string;
}

/** The Kubernetes minors for which this installation has programs. */
@Injectable()
export class Versions {
  constructor(private readonly settings: GatewaySettings) {}

  /** Oldest first. */
  offered(): string[] {
    return KUBERNETES_VERSIONS.filter((version) => this.find(version));
  }

  of(version: string): VersionFiles {
    const files = this.find(version);
    if (files) return files;
    throw new EbbtideError(
      'invalid',
      `version must be one that is offered here (${this.offered().join(', ')}), and ${version} is not.`,
    );
  }

  private find(version: string): VersionFiles | undefined {
    const { kubeApiserver, kubeControllerManager, kubeScheduler, nodeBundle, kubeVersionsDir } =
      this.settings;
    if (version === MAIN_VERSION)
      return {
        programs: {
          'kube-apiserver': kubeApiserver,
          'kube-controller-manager': kubeControllerManager,
          'kube-scheduler': kubeScheduler,
        },
        nodeBundle,
      };
    if (!kubeVersionsDir?.minors.includes(version)) return undefined;
    const file = (name: string): string => join(kubeVersionsDir.path, version, name);
    return {
      programs: {
        'kube-apiserver': file('kube-apiserver'),
        'kube-controller-manager': file('kube-controller-manager'),
        'kube-scheduler': file('kube-scheduler'),
      },
      nodeBundle: file(NODE_BUNDLE_FILE),
    };
  }
}
