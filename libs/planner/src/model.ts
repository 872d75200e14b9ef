import { controllerOf, nameOf, namespaceOf, type Pod } from '@ebbtide/pods';
import { isQuantity } from '@ebbtide/sdk';
import { isBreak, type Work } from '@ebbtide/time-slices';
import type { PodIndex } from './pod-index';
import { capacityOf, Catalog, daemonsOn, hostOf } from './packing/catalog';
import { Occupancy } from './packing/occupancy';
import type { Target } from './packing/assigner';
import { canMountDurable } from './pods/durable';
import { parsePods, type Item, type ParsedPods } from './pods/items';
import { fits, minus, readResources, totalOf } from './pods/resources';
import type { ClusterState, ExistingNode } from './state';

/** These taints follow a node's lifecycle, which the planner already knows from `ExistingNode.state`. */
const TRANSIENT_TAINT =
  /^node\.(cloudprovider\.kubernetes\.io\/uninitialized|kubernetes\.io\/(not-ready|unreachable|unschedulable))$/;

export interface ExistingTarget extends Target {
  existing: ExistingNode;
}

/** A cluster's pods and rentable shapes, parsed once for all the packings of one plan. */
export class Model {
  readonly catalog: Catalog;
  /** The DaemonSet pods, without those that fit no shape and so never run. */
  private readonly daemons: Item[];

  private constructor(
    readonly state: ClusterState,
    readonly podIndex: PodIndex,
    readonly parsed: ParsedPods,
  ) {
    this.daemons = this.itemsOf(state.daemons ?? []).filter(({ need }) =>
      state.shapes.some((shape) => fits(need, capacityOf(shape))),
    );
    this.catalog = new Catalog(state, parsed, this.daemons);
  }

  static *read(state: ClusterState, podIndex: PodIndex): Work<Model> {
    const pods = [
      ...podIndex.bound.values(),
      podIndex.waiting,
      podIndex.expected.pods,
      podIndex.spare,
      state.daemons ?? [],
    ].flat();
    return new Model(state, podIndex, yield* parsePods(pods, state));
  }

  /** Skips pods that can't be parsed, so that they block no other pod. */
  itemsOf(pods: readonly Pod[]): Item[] {
    const items: Item[] = [];
    for (const pod of pods) {
      const item = this.parsed.items.get(pod);
      if (item) items.push(item);
    }
    return items;
  }

  /** Computes each node's free resources. A cordoned or due node counts for affinity and spread, but gets no new pod. */
  *simulateNodes(nodes: readonly ExistingNode[]): Work<{ occupancy: Occupancy; targets: ExistingTarget[] }> {
    const occupancy = new Occupancy();
    const targets: ExistingTarget[] = [];
    for (const [step, existing] of nodes.entries()) {
      if (isBreak((step << 4) | 15)) yield;
      const { name, shape, zone, node } = existing;
      const planned = hostOf(name, shape, zone, this.state.commonLabels);
      const taints = node
        ? (node.spec?.taints ?? []).filter(({ key }) => !TRANSIENT_TAINT.test(key))
        : planned.taints;
      const host = { name, labels: { ...planned.labels, ...node?.metadata?.labels }, taints };
      const pods = this.podIndex.bound.get(name) ?? [];
      // DaemonSets use resources whether or not their pods have been created yet.
      const present = new Set(pods.map(daemonSetOf));
      const due = daemonsOn(host, this.daemons).filter(({ pod }) => !present.has(nameOf(pod)));
      const residents = [...this.itemsOf(pods.filter((pod) => !this.podIndex.isLeaving(pod))), ...due];
      occupancy.addHost(host);
      for (const { pod, profile } of residents) {
        // A terminating pod is ignored by topology spread constraints, but still counts for affinity and host ports.
        const counts = pod.metadata?.deletionTimestamp && profile.counts.filter(({ eligible }) => !eligible);
        occupancy.add(counts ? { ...profile, counts } : profile, host);
      }
      const promised = capacityOf(shape);
      const reported =
        node?.status?.allocatable &&
        Object.values(node.status.allocatable).every(isQuantity) &&
        readResources(node.status.allocatable);
      // A device plug-in reports its resource only some time after the node is Ready.
      const capacity = reported ? { ...reported, other: { ...promised.other, ...reported.other } } : promised;
      const room = minus(capacity, totalOf(residents));
      room.volumes = canMountDurable(existing) ? Math.max(0, promised.volumes - volumesOf(residents)) : 0;
      if (!node?.spec?.unschedulable && !this.podIndex.isDue(existing))
        targets.push({ existing, host, room, items: [] });
    }
    return { occupancy, targets };
  }
}

function daemonSetOf(pod: Pod): string | undefined {
  const owner = controllerOf(pod);
  return owner?.kind === 'DaemonSet' ? `${namespaceOf(pod)}/${owner.name}` : undefined;
}

/** A volume that several pods share counts once. */
function volumesOf(items: readonly Item[]): number {
  const pvcs = new Set<string>();
  for (const { durable } of items) for (const { key } of durable) pvcs.add(key);
  return pvcs.size;
}
