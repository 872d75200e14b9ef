import type { Pod } from '@ebbtide/pods';
import type { Shape } from '@ebbtide/sdk';
import type { Memory } from './memory';
import { plan, type Plan } from './plan';
import type { ClusterState, ExistingNode } from './state';

// What the planner's tests build their clusters from.

export const NOW = 1_000_000;
export const small: Shape = { name: 'small', cpu: 2, memory: '4Gi', pods: 10, pricePerHour: 20 };
export const large: Shape = { name: 'large', cpu: 8, memory: '16Gi', pods: 10, pricePerHour: 70 };

export function pod(name: string, cpu: string, spec: object = {}, metadata: object = {}): Pod {
  return {
    metadata: { name, ...metadata },
    spec: { containers: [{ name, resources: { requests: { cpu } } }], ...spec },
  };
}

export function pods(length: number, cpu: string, spec: object = {}, metadata: object = {}): Pod[] {
  return Array.from({ length }, (_, index) => pod(`p${index}`, cpu, spec, metadata));
}

/** The metadata of an object that has this controller. */
export function ownedBy(kind: string, name = 'web'): object {
  return { ownerReferences: [{ kind, name, uid: name, controller: true }] };
}

export function node(more: Partial<ExistingNode> = {}): ExistingNode {
  return { name: 'n', shape: small, state: 'ready', ...more };
}

export function planFor(state: Partial<ClusterState>, now = NOW, memory?: Memory): Plan {
  const empty = { pods: [], nodes: [], commonLabels: {}, holdMs: 60_000, maxNodes: 10 };
  return plan({ ...empty, shapes: [small, large], ...state }, now, memory);
}

export function rented(state: Partial<ClusterState>): string[] {
  return planFor(state)
    .rent.map(({ shape }) => shape)
    .sort();
}
