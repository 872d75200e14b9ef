import type { Pod, Workload } from '@ebbtide/pods';
import type { Expiry, Shape } from '@ebbtide/sdk';
import type {
  Namespace,
  Node,
  PersistentVolume,
  PersistentVolumeClaim,
  ResourceQuota,
} from 'kubernetes-types/core/v1';
import type { PodDisruptionBudget } from 'kubernetes-types/policy/v1';
import type { StorageClass } from 'kubernetes-types/storage/v1';

/** A NodeClaim that has not ended, with its Node in the tenant's cluster. */
export interface ExistingNode {
  name: string;
  shape: Shape;
  /** A draining node counts against the limits, and takes no pod. */
  state: 'launching' | 'ready' | 'draining';
  zone?: string;
  /** Set once the kubelet has registered. */
  node?: Node;
  requestedAt?: number;
  expiry?: Expiry;
  /** Its NodeClaim predates the cluster's last upgrade or CA rotation. */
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
  /** Capacity that is kept free, in millicores and bytes. */
  spare?: { cpu: number; memory: number };
}

/** One cluster at one moment. A list that is left out is empty. */
export interface ClusterState extends Limits {
  /** The pods as the API server stored them, with their defaults. */
  pods: readonly Pod[];
  /** The pod that each DaemonSet would create, with its defaults, and named after the DaemonSet. */
  daemons?: readonly Pod[];
  workloads?: readonly Workload[];
  namespaces?: readonly Namespace[];
  quotas?: readonly ResourceQuota[];
  budgets?: readonly PodDisruptionBudget[];
  volumeClaims?: readonly PersistentVolumeClaim[];
  volumes?: readonly PersistentVolume[];
  storageClasses?: readonly StorageClass[];
  /** The objects that wait for an operator. While there is one, pods annotated `ebbtide.dev/not-demand` count as demand. */
  unreconciled?: readonly string[];
  /** In the order in which their NodeClaims were created. */
  nodes: readonly ExistingNode[];
  shapes: readonly Shape[];
  /** The zones in which a shape without a zone label can be rented. */
  zones?: readonly string[];
  /** The labels that every node carries, whatever its shape. */
  commonLabels: Record<string, string>;
}

export function priceOf(nodes: readonly { shape: Shape }[]): number {
  return roundPrice(nodes.reduce((total, { shape }) => total + shape.pricePerHour, 0));
}

/** Removes floating-point error, so that a sum of prices can equal max-price exactly. */
export function roundPrice(price: number): number {
  return Number(price.toPrecision(12));
}
