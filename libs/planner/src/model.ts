import { controllerOf, nameOf, namespaceOf } from '@ebbtide/pods';
import { isQuantity } from '@ebbtide/sdk';
import { isBreak, type Work } from '@ebbtide/time-slices';
import type { Pod } from 'kubernetes-types/core/v1';
import type { Census } from './census';
import { capacityOf, Catalog, daemonsOn, hostOf } from './packing/catalog';
import { Occupancy } from './packing/occupancy';
import type { Seat } from './packing/seating';
import { canMountDurable } from './pods/durable';
import { readPods, type Item, type Reading } from './pods/items';
import { fits, minus, readResources, totalOf } from './pods/resources';
import type { ClusterState, HeldNode } from './state';

/** These come and go with a node's state, which is known without them. */
const PASSING_TAINT =
  /^node\.(cloudprovider\.kubernetes\.io\/uninitialized|kubernetes\.io\/(not-ready|unreachable|unschedulable))$/;

export interface HeldSeat extends Seat {
  held: HeldNode;
}

/** A cluster's pods and offers, read once for all the packings of one plan. */
export class Model {
  readonly catalog: Catalog;
  /** Without those that fit no shape, and so never run. */
  private readonly daemons: Item[];

  private constructor(
    readonly state: ClusterState,
    readonly census: Census,
    private readonly reading: Reading,
  ) {
    this.daemons = this.itemsOf(state.daemons ?? []).filter(({ need }) =>
      state.shapes.some((shape) => fits(need, capacityOf(shape))),
    );
    this.catalog = new Catalog(state, reading, this.daemons);
  }

  static *read(state: ClusterState, census: Census): Work<Model> {
    const pods = [
      ...census.bound.values(),
      census.waiting,
      census.expected.pods,
      census.spare,
      state.daemons ?? [],
    ].flat();
    return new Model(state, census, yield* readPods(pods, state));
  }

  get unreadable(): ReadonlyMap<Pod, string> {
    return this.reading.unreadable;
  }

  get hasDurableVolumes(): boolean {
    return this.reading.hasDurableVolumes;
  }

  /** A pod that can't be read takes no room, so that it holds back no other. */
  itemsOf(pods: readonly Pod[]): Item[] {
    const items: Item[] = [];
    for (const pod of pods) {
      const item = this.reading.items.get(pod);
      if (item) items.push(item);
    }
    return items;
  }

  /** These nodes with what runs on them. One that is cordoned, or is about to be, counts for every rule, and has no seat. */
  *layOut(nodes: readonly HeldNode[]): Work<{ occupancy: Occupancy; seats: HeldSeat[] }> {
    const occupancy = new Occupancy();
    const seats: HeldSeat[] = [];
    for (const [step, held] of nodes.entries()) {
      if (isBreak((step << 4) | 15)) yield;
      const { name, shape, zone, node } = held;
      const planned = hostOf(name, shape, zone, this.state.commonLabels);
      const taints = node
        ? (node.spec?.taints ?? []).filter(({ key }) => !PASSING_TAINT.test(key))
        : planned.taints;
      const host = { name, labels: { ...planned.labels, ...node?.metadata?.labels }, taints };
      const pods = this.census.bound.get(name) ?? [];
      // DaemonSets take their room whether or not their pods have been made yet.
      const present = new Set(
        pods.map(
          (pod) =>
            controllerOf(pod)?.kind === 'DaemonSet' && `${namespaceOf(pod)}/${controllerOf(pod)?.name ?? ''}`,
        ),
      );
      const due = daemonsOn(host, this.daemons).filter(({ pod }) => !present.has(nameOf(pod)));
      const residents = [...this.itemsOf(pods.filter((pod) => !this.census.isLeaving(pod))), ...due];
      occupancy.addHost(host);
      for (const { pod, profile } of residents) {
        // Of all the rules, only a spread passes over a pod that is being deleted.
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
      room.volumes = canMountDurable(held) ? Math.max(0, promised.volumes - volumesOf(residents)) : 0;
      if (!node?.spec?.unschedulable && !this.census.isDue(held)) seats.push({ held, host, room, items: [] });
    }
    return { occupancy, seats };
  }
}

/** A volume that several pods share counts once. */
function volumesOf(items: readonly Item[]): number {
  const claims = new Set<string>();
  for (const { durable } of items) for (const { key } of durable) claims.add(key);
  return claims.size;
}
