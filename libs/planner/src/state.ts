import type { Expiry, Shape } from '@ebbtide/sdk';
import type { Pod, PodSpec } from 'kubernetes-types/core/v1';

/** A live claim, with what the tenant reports of its node. */
export interface HeldNode {
  name: string;
  shape: Shape;
  /** A draining node counts against the cap, and takes no pod. */
  state: 'coming' | 'ready' | 'draining';
  cordoned?: boolean;
  expiry?: Expiry;
  /** The node whose work it was rented to take over. */
  replaces?: string;
  /** Its last drain failed, and no other starts before this. */
  keptUntil?: number;
  /** The Node's labels, once it has registered. */
  labels?: Record<string, string>;
}

/** One cluster at one moment. */
export interface ClusterState {
  pods: readonly Pod[];
  /** The pod template of each DaemonSet. */
  daemons: readonly PodSpec[];
  /** In the order in which they were claimed. */
  nodes: readonly HeldNode[];
  shapes: readonly Shape[];
  /** The labels that every node carries, whatever its shape. */
  commonLabels: Record<string, string>;
  holdMs: number;
  maxNodes: number;
  /** Since when each node has been idle, as the previous plan returned it. */
  idleSince: ReadonlyMap<string, number>;
}
