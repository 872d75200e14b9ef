import { Clock } from '@ebbtide/clock';
import { ConfigMaps, keyOf, watch, type Informer } from '@ebbtide/controller-kit';
import {
  clusterIdOfSnapshot,
  decodeSnapshot,
  encodeSnapshot,
  Hosting,
  isUnchanged,
  requestFor,
  snapshotRef,
  snapshotSelection,
} from '@ebbtide/hosting';
import { isAsleep, refOf } from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import type { ConfigMap } from 'kubernetes-types/core/v1';
import { intervalByNodeCount, MAX_CONCURRENT } from '../reconcile-limits';
import { Rentals } from '../rentals/rentals';
import { instancesOf } from './instances';

/**
 * Writes each cluster's full list of guests to a ConfigMap, under a higher version after every change. cloud-controller
 * reads it.
 */
@Injectable()
export class SnapshotReconciler {
  private readonly stored: Informer<ConfigMap>;
  /** By cluster: the highest version that was stored. */
  private readonly versions = new Map<string, number>();

  constructor(
    private readonly hosting: Hosting,
    private readonly rentals: Rentals,
    private readonly clock: Clock,
  ) {
    this.stored = hosting.watch(ConfigMaps, snapshotSelection(hosting.namespace));
    hosting.controller({
      name: 'snapshots',
      for: watch(hosting.clusters, (cluster) => requestFor(refOf(cluster))),
      watches: [
        watch(hosting.nodeClaims, ({ spec }) => requestFor(spec.cluster)),
        watch(rentals.contracts, ({ spec }) => requestFor(spec.cluster)),
        watch(this.stored, (stored) => {
          const key = clusterIdOfSnapshot(stored);
          return { key, cluster: hosting.cluster(key)?.metadata };
        }),
      ],
      reconcile: (id) => this.reconcile(id),
      maxConcurrent: MAX_CONCURRENT,
      minIntervalMs: intervalByNodeCount(hosting),
    });
  }

  private async reconcile(clusterId: string): Promise<undefined> {
    const { api, namespace } = this.hosting;
    const stored = this.stored.get(keyOf(snapshotRef(namespace, clusterId)));
    const instances = instancesOf(this.hosting.nodeClaimsOf(clusterId), this.rentals.orphansOf(clusterId));
    const cluster = this.hosting.cluster(clusterId);
    if (!cluster && instances.length === 0) {
      this.versions.delete(clusterId);
      return void (stored && (await api.delete(ConfigMaps, stored.metadata ?? {})));
    }
    // A sleeping cluster with no guests does not need its first snapshot until it wakes.
    if (cluster && isAsleep(cluster) && !stored && instances.length === 0) return;
    const last = stored && decodeSnapshot(stored);
    const highest = Math.max(last?.version ?? 0, this.versions.get(clusterId) ?? 0);
    this.versions.set(clusterId, highest);
    if (last?.version === highest && isUnchanged(last.instances, instances)) return;
    // The version follows the clock, so that it still rises after the ConfigMap was lost or restored from a backup.
    const next = encodeSnapshot(namespace, {
      clusterId,
      version: Math.max(highest + 1, this.clock.now()),
      instances,
    });
    // Either write fails if another writer came first, so an older version never replaces a newer one.
    this.stored.observe(
      await (stored
        ? api.replace(ConfigMaps, { ...next, metadata: { ...stored.metadata, ...next.metadata } })
        : api.create(ConfigMaps, next)),
    );
  }
}
