import type { Workload } from '@ebbtide/pods';
import type { Expiry, Shape } from '@ebbtide/sdk';
import type { Deployment, ReplicaSet, StatefulSet } from 'kubernetes-types/apps/v1';
import type { CronJob, Job } from 'kubernetes-types/batch/v1';
import type {
  Namespace,
  Node,
  PersistentVolume,
  PersistentVolumeClaim,
  Pod,
  ResourceQuota,
} from 'kubernetes-types/core/v1';
import type { PodDisruptionBudget } from 'kubernetes-types/policy/v1';
import type { StorageClass } from 'kubernetes-types/storage/v1';

/** A live claim, with what the tenant reports of its node. */
export interface HeldNode {
  name: string;
  shape: Shape;
  /** A draining node counts against the limits, and takes no pod. */
  state: 'coming' | 'ready' | 'draining';
  zone?: string;
  /** Once it has registered. */
  node?: Node;
  claimedAt?: number;
  expiry?: Expiry;
  /** It was claimed before the cluster's last upgrade or new CA. */
  outdated?: boolean;
  /** Why it can't start pods, though it is Ready. */
  fault?: string;
  /** The nodes whose work it was rented to take over. */
  replaces?: readonly string[];
  /** Why its last drain failed. No other starts before `until`. */
  kept?: { reason: string; until: number };
}

export interface Limits {
  holdMs: number;
  maxNodes: number;
  maxPricePerHour?: number;
  /** Room that is kept free: thousandths of a core, and bytes. */
  spare?: { cpu: number; memory: number };
}

/** One cluster at one moment. A list that is left out is empty. */
export interface ClusterState extends Limits {
  /** As admitted. */
  pods: readonly Pod[];
  /** The pod that each DaemonSet would make, as admitted, and named after it. */
  daemons?: readonly Pod[];
  workloads?: readonly Workload[];
  namespaces?: readonly Namespace[];
  quotas?: readonly ResourceQuota[];
  budgets?: readonly PodDisruptionBudget[];
  volumeClaims?: readonly PersistentVolumeClaim[];
  volumes?: readonly PersistentVolume[];
  storageClasses?: readonly StorageClass[];
  /** The custom resources that wait for their operator. While there is one, pods marked as not demand are demand. */
  unreconciled?: readonly string[];
  /** In the order in which they were claimed. */
  nodes: readonly HeldNode[];
  shapes: readonly Shape[];
  /** Where a shape that names no zone can be rented. */
  zones?: readonly string[];
  /** The labels that every node carries, whatever its shape. */
  commonLabels: Record<string, string>;
}

export function priceOf(nodes: readonly { shape: Shape }[]): number {
  return tidy(nodes.reduce((total, { shape }) => total + shape.pricePerHour, 0));
}

/** Without the error of adding decimal fractions, so that a price can meet a ceiling exactly. */
export function tidy(price: number): number {
  return Number(price.toPrecision(12));
}
