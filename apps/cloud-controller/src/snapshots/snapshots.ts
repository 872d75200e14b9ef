import { ConfigMaps, type Informer } from '@ebbtide/controller-kit';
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

/** The instance snapshots that node-market publishes: for each cluster, the list of its guests. */
@Injectable()
export class Snapshots {
  private readonly stored: Informer<ConfigMap>;
  private readonly newest = new Map<string, InstanceSnapshot>();

  constructor(private readonly hosting: Hosting) {
    this.stored = hosting.watch(ConfigMaps, snapshotSelection(hosting.namespace));
    this.stored.onChange((stored, { deleted }) => {
      const clusterId = clusterIdOfSnapshot(stored);
      const snapshot = decodeSnapshot(stored);
      if (deleted) this.newest.delete(clusterId);
      else if (snapshot && snapshot.version > (this.of(clusterId)?.version ?? -1))
        this.newest.set(clusterId, snapshot);
    });
  }

  /** Undefined means unknown, not that the cluster has no nodes. */
  of(clusterId: string): InstanceSnapshot | undefined {
    return this.newest.get(clusterId);
  }

  /** Reads from the API server, not the cache. Undefined if the snapshot is invalid, or older than one already seen. */
  async current(clusterId: string): Promise<InstanceSnapshot | undefined> {
    const stored = await this.hosting.api.get(ConfigMaps, snapshotRef(this.hosting.namespace, clusterId));
    const snapshot = stored && decodeSnapshot(stored);
    return snapshot && snapshot.version >= (this.of(clusterId)?.version ?? 0) ? snapshot : undefined;
  }

  onChange(handler: (clusterId: string) => void): void {
    this.stored.onChange((stored) => handler(clusterIdOfSnapshot(stored)));
  }
}
