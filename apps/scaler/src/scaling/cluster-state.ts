import * as kit from '@ebbtide/controller-kit';
import type { Tenant } from '@ebbtide/hosting';
import { withDefaults, type ClusterState, type ExistingNode } from '@ebbtide/planner';
import {
  COMMON_LABELS,
  expiryOf,
  isDeleting,
  isLive,
  isOutdated,
  parseDuration,
  toMillis,
  toUnits,
  zoneOf,
  type Cluster,
  type Kind,
  type KubeObject,
  type NodeClaim,
} from '@ebbtide/sdk';
import { rentableShapes } from '@ebbtide/settings';
import type { Node } from 'kubernetes-types/core/v1';
import { CachedPods } from '../cached-pods';
import { limitsOf, type ScalerSettings } from '../settings';

export const WATCHED_KINDS: Kind<KubeObject>[] = [
  CachedPods,
  kit.Nodes,
  kit.Namespaces,
  kit.DaemonSets,
  kit.Deployments,
  kit.ReplicaSets,
  kit.StatefulSets,
  kit.Jobs,
  kit.CronJobs,
  kit.LimitRanges,
  kit.ResourceQuotas,
  kit.RuntimeClasses,
  kit.PodDisruptionBudgets,
  kit.PersistentVolumeClaims,
  kit.PersistentVolumes,
  kit.StorageClasses,
];

/** The pause after a reconcile that reads all of a cluster's pods. It is about twice the time that planning takes. */
export const PAUSE_MS_PER_POD = 0.05;

export function areWatchesSynced(tenant: Tenant): boolean {
  return WATCHED_KINDS.every((kind) => tenant.watch(kind).current);
}

/** Builds the planner's input for a cluster from the informers' caches. */
export function clusterState(
  settings: ScalerSettings,
  cluster: Cluster,
  nodeClaims: NodeClaim[],
  tenant: Tenant,
): ClusterState {
  const { scaling } = cluster.spec;
  const all = <T extends KubeObject>(kind: Kind<T>): T[] => tenant.watch(kind).list();
  const live = nodeClaims.filter(isLive).sort((a, b) => a.spec.sequence - b.spec.sequence);
  const policies = { limitRanges: all(kit.LimitRanges), runtimeClasses: all(kit.RuntimeClasses) };
  return {
    ...workloadsOf(tenant),
    daemons: all(kit.DaemonSets)
      .filter((set) => !isDeleting(set))
      .map(({ metadata: { name, namespace } = {}, spec }) =>
        withDefaults(
          { ...spec?.template, metadata: { ...spec?.template.metadata, name, namespace } },
          policies,
        ),
      ),
    quotas: all(kit.ResourceQuotas),
    budgets: all(kit.PodDisruptionBudgets),
    nodes: live.map((nodeClaim) =>
      existingNode(nodeClaim, cluster, tenant.watch(kit.Nodes).get(nodeClaim.metadata.name)),
    ),
    shapes: rentableShapes(settings),
    commonLabels: COMMON_LABELS,
    holdMs: parseDuration(scaling?.hold ?? '') ?? settings.scaleHoldMs,
    ...limitsOf(settings, cluster),
    spare: scaling?.spare && {
      cpu: toMillis(scaling.spare.cpu ?? 0),
      memory: toUnits(scaling.spare.memory ?? 0),
    },
  };
}

export function workloadsOf(
  tenant: Tenant,
): Pick<ClusterState, 'pods' | 'workloads' | 'namespaces'> & ReturnType<typeof storageOf> {
  const all = <T extends KubeObject>(kind: Kind<T>): T[] => tenant.watch(kind).list();
  return {
    pods: all(CachedPods),
    workloads: [
      ...all(kit.Deployments),
      ...all(kit.ReplicaSets),
      ...all(kit.StatefulSets),
      ...all(kit.Jobs),
      ...all(kit.CronJobs),
    ],
    namespaces: all(kit.Namespaces),
    ...storageOf(tenant),
  };
}

export function storageOf(tenant: Tenant): Pick<ClusterState, 'volumeClaims' | 'volumes' | 'storageClasses'> {
  return {
    volumeClaims: tenant.watch(kit.PersistentVolumeClaims).list(),
    volumes: tenant.watch(kit.PersistentVolumes).list(),
    storageClasses: tenant.watch(kit.StorageClasses).list(),
  };
}

function existingNode(nodeClaim: NodeClaim, cluster: Cluster, node: Node | undefined): ExistingNode {
  const { metadata, spec, status } = nodeClaim;
  return {
    name: metadata.name,
    shape: spec.shape,
    state: status.phase === 'Draining' ? 'draining' : kit.isNodeReady(node) ? 'ready' : 'launching',
    zone: status.bidder ? zoneOf(status.bidder) : spec.zone,
    node,
    requestedAt: Date.parse(metadata.creationTimestamp),
    expiry: expiryOf(nodeClaim),
    outdated: isOutdated(nodeClaim, cluster),
    fault: status.fault?.reason,
    replaces: spec.replaces,
    kept: status.kept && { reason: status.kept.reason, until: Date.parse(status.kept.until) },
  };
}
