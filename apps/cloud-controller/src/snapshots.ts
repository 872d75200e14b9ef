import { ConfigMaps, keyOf, type Informer } from '@ebbtide/controller-kit';
import {
  clusterIdOfSnapshot,
  decodeSnapshot,
  Hosting,
  snapshotRef,
  snapshotSelection,
} from '@ebbtide/hosting';
import type { InstanceSnapshot } from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import type { ConfigMap } from 'kubernetes-types/core/v1';

/** The instance snapshots that node-market publishes. */
@Injectable()
export class Snapshots {
  private readonly stored: Informer<ConfigMap>;

  constructor(private readonly hosting: Hosting) {
    this.stored = hosting.watch(ConfigMaps, snapshotSelection(hosting.namespace));
  }

  /** Undefined means unknown, not that the cluster has no nodes. */
  of(clusterId: string): InstanceSnapshot | undefined {
    const stored = this.stored.get(keyOf(snapshotRef(this.hosting.namespace, clusterId)));
    return stored && decodeSnapshot(stored);
  }

  onChange(handler: (clusterId: string) => void): void {
    this.stored.onChange((stored) => handler(clusterIdOfSnapshot(stored)));
  }
}
