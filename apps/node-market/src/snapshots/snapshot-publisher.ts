import { ConfigMaps, keyOf, type Informer } from '@ebbtide/controller-kit';
import {
  clusterIdOfSnapshot,
  decodeSnapshot,
  encodeSnapshot,
  Hosting,
  isUnchanged,
  snapshotRef,
  snapshotSelection,
} from '@ebbtide/hosting';
import { isAsleep, refOf } from '@ebbtide/sdk';
import type { OnLeading } from '@ebbtide/service';
import { Injectable } from '@nestjs/common';
import type { ConfigMap } from 'kubernetes-types/core/v1';
import { Rentals } from '../infra/rentals';
import { fewAtOnce, pacedByNodes } from '../sweeps';
import { instancesOf } from './instances';

/** Publishes each cluster's instances, whole and under a higher version, after every change. */
@Injectable()
export class SnapshotPublisher implements OnLeading {
  private readonly stored: Informer<ConfigMap>;
  /** By cluster: the highest version that was stored. */
  private readonly versions = new Map<string, number>();

  constructor(
    private readonly hosting: Hosting,
    private readonly rentals: Rentals,
  ) {
    this.stored = hosting.watch(ConfigMaps, snapshotSelection(hosting.namespace));
  }

  onLeading(): void {
    const queue = this.hosting.queue(
      'snapshots',
      pacedByNodes(
        this.hosting,
        fewAtOnce((id) => this.publish(id)),
      ),
    );
    this.hosting.claims.onChange(({ spec }) => queue.addCluster(spec.cluster));
    this.hosting.clusters.onChange((cluster) => queue.addCluster(refOf(cluster)));
    this.rentals.contracts.onChange(({ spec }) => queue.addCluster(spec.cluster));
    this.stored.onChange((stored) => {
      const id = clusterIdOfSnapshot(stored);
      queue.add(id, this.hosting.cluster(id)?.metadata);
    });
  }

  private async publish(clusterId: string): Promise<undefined> {
    const { api, namespace } = this.hosting;
    const stored = this.stored.get(keyOf(snapshotRef(namespace, clusterId)));
    const instances = instancesOf(this.hosting.claimsOf(clusterId), this.rentals.orphansOf(clusterId));
    const cluster = this.hosting.cluster(clusterId);
    if (!cluster && instances.length === 0) {
      this.versions.delete(clusterId);
      return void (stored && (await api.delete(ConfigMaps, stored.metadata ?? {})));
    }
    // Nobody needs its first one before it wakes.
    if (cluster && isAsleep(cluster) && !stored && instances.length === 0) return;
    const last = stored && decodeSnapshot(stored);
    const highest = Math.max(last?.version ?? 0, this.versions.get(clusterId) ?? 0);
    this.versions.set(clusterId, highest);
    if (last?.version === highest && isUnchanged(last.instances, instances)) return;
    // By the clock, so that versions still rise after the stored one was lost or put back.
    const next = encodeSnapshot(namespace, {
      clusterId,
      version: Math.max(highest + 1, Date.now()),
      instances,
    });
    // Both writes fail if another got in first, so an older version never replaces a newer one.
    this.stored.observe(
      await (stored
        ? api.replace(ConfigMaps, { ...next, metadata: { ...stored.metadata, ...next.metadata } })
        : api.create(ConfigMaps, next)),
    );
  }
}
