import { createdAt, nameOf, type Pod } from '@ebbtide/pods';
import { ANNOTATIONS } from '@ebbtide/sdk';
import type { Work } from '@ebbtide/time-slices';
import {
  countByOwner,
  MAX_FAILED_NODES,
  recordShapeMismatches,
  trackUnboundPods,
  schedulerMessage,
  updateRejections,
} from './scheduler-rejections';
import { coveredUntil, assignToNominatedNodes } from './nominations';
import type { Rejections, Memory } from './memory';
import type { Model } from './model';
import { packWithin, type Headroom } from './packing/limits';
import { hardestFirst, Assigner } from './packing/assigner';
import type { Item } from './pods/items';
import { priceOf, type ClusterState } from './state';
import { Attachments } from './volumes/attachments';
import { membersOf } from './volumes/group';
import { keepsRoomUntil, assignToVolumeNodes, volumeNotes } from './volumes/assignment';
import { groupBySharedVolumes } from './volumes/sharing';

export interface Rental {
  shape: string;
  /** Set only if a pod's constraints depend on the zone. */
  zone?: string;
  pods: string[];
  /** How many pods of each owner the node is for. Later plans assign those pods to this node first. */
  byOwner: Map<string, number>;
}

export interface Placement {
  /** The nodes to rent. */
  rent: Rental[];
  /** By name of an existing node: the pending pods that fit there. */
  assigned: Map<string, Item[]>;
  /** An order in which the scheduler could bind the pods as planned. */
  order: string[];
  unplaced: { pod: string; reason: string }[];
  /** For each pod whose volumes keep it off the existing nodes, by the pod's name: a sentence that says why. */
  notes: Map<string, string>;
  /** The limit that has been reached, and the pods that it leaves pending. */
  limited?: { limit: 'max-nodes' | 'max-price'; pods: string[] };
  /** Whether a limit leaves a real pod pending. No node is then rented or kept for spare capacity. */
  starved?: boolean;
  rejections: Map<string, Rejections>;
  requeueAt: number;
}

export const NO_PLACEMENT: Placement = {
  rent: [],
  assigned: new Map(),
  order: [],
  unplaced: [],
  notes: new Map(),
  rejections: new Map(),
  requeueAt: Infinity,
};

export function headroomOf({ nodes, maxNodes, maxPricePerHour = Infinity }: ClusterState): Headroom {
  return { nodes: maxNodes - nodes.length, price: maxPricePerHour - priceOf(nodes) };
}

/** Assigns pending pods to existing nodes, and the rest to the cheapest nodes that could be rented. */
export function* place(model: Model, memory: Memory, now: number): Work<Placement> {
  const { state, podIndex, catalog } = model;
  const waiting = model.itemsOf(podIndex.waiting);
  const predicted = new Set<Pod>([...podIndex.expected.pods, ...podIndex.spare]);
  const waitingByOwner = countByOwner(waiting);
  const rejections = updateRejections(memory, model, waitingByOwner, now);
  const { unreadable } = model.parsed;
  const unplaced = podIndex.waiting.flatMap((pod) =>
    unreadable.has(pod) ? { pod: nameOf(pod), reason: unreadable.get(pod) ?? '' } : [],
  );
  const leaveOut = (item: Item, reason: string): false => {
    for (const { pod, name } of membersOf(item))
      if (!predicted.has(pod)) unplaced.push({ pod: name, reason });
    return false;
  };

  // Pods annotated `ebbtide.dev/not-demand` get the lowest priority. If they took another pod's room, a node would
  // be rented because of them.
  const notDemand = new Set(podIndex.waiting.filter((pod) => podIndex.roles.of(pod) === 'not-demand'));
  for (const item of model.itemsOf([...notDemand])) item.priority = -(2 ** 32);

  yield;
  const staying = state.nodes.filter(({ state: own }) => own !== 'draining');
  const { occupancy, targets: all } = yield* model.simulateNodes(staying);
  // A replacement node that is still launching is reserved for the pods that it will take over.
  const targets = all.filter(
    ({ existing }) =>
      existing.state === 'ready' || !existing.replaces?.some((old) => podIndex.demandPods.has(old)),
  );
  const assigner = new Assigner(
    occupancy,
    rejections.size > 0
      ? ({ owner }, { host }) => rejections.get(owner)?.refusedBy.has(host.name) ?? false
      : undefined,
  );
  const candidates = [...waiting, ...model.itemsOf([...predicted])];
  const provisioning = candidates.filter((item) => item.provisioning && !item.obstacle);
  const attachments = new Attachments(model, staying);
  const placeable = candidates.filter((item) => {
    const reason = item.obstacle ?? item.provisioning;
    return !reason || leaveOut(item, reason);
  });
  const later = [...attachments.returning, ...provisioning];
  const { free, tied, leftOut } = yield* groupBySharedVolumes(placeable, later, attachments, catalog);
  // Pods that a volume ties to one node are assigned first, and retried after the pods that they may have an affinity for.
  const { first = [], last = [] } = Object.groupBy(tied, ({ item }) =>
    notDemand.has(item.pod) ? 'last' : 'first',
  );
  const tiedLeft = assignToVolumeNodes(first, targets, assigner);
  let unassigned = free;
  if (targets.length > 0) {
    const sorted = hardestFirst(free, catalog.scale);
    const notNominated = yield* assignToNominatedNodes(sorted, targets, assigner, model, memory);
    unassigned = yield* assigner.assignAll(notNominated, targets);
  }
  const stranded = assignToVolumeNodes([...tiedLeft, ...last], targets, assigner);
  for (const { item, reason } of [...leftOut, ...stranded]) leaveOut(item, reason);
  const notes = volumeNotes(unassigned, targets);
  yield;

  const empty = targets.filter(
    ({ existing, items }) =>
      existing.state === 'ready' && items.length === 0 && !podIndex.demandPods.has(existing.name),
  );
  recordShapeMismatches(rejections, memory, empty, unassigned);
  const covered = coveredUntil(state.nodes, memory);
  const notUrgent = new Set(podIndex.expected.pods.filter((pod) => !podIndex.expected.urgent.has(pod)));
  const optional = new Set<Item>();
  const needingNodes = unassigned.filter((item) => {
    const gaveUp = (rejections.get(item.owner)?.failed.size ?? 0) >= MAX_FAILED_NODES;
    const reason = gaveUp
      ? `${MAX_FAILED_NODES} nodes that were rented for it did not take it, so no more are rented. ${schedulerMessage(item.pod) ?? ''}`
      : catalog.whyNone(item);
    if (!reason && createdAt(item.pod) <= covered)
      return leaveOut(item, 'Nodes that may have been rented for it are still starting.');
    if (!reason && notDemand.has(item.pod)) optional.add(item);
    return reason ? leaveOut(item, reason.trim()) : membersOf(item).some(({ pod }) => !notUrgent.has(pod));
  });
  // Pods annotated `ebbtide.dev/not-demand` are packed only onto nodes that are rented anyway, since the scheduler
  // will put them there.
  const packed = needingNodes.length > optional.size ? needingNodes : [];
  const headroom = headroomOf(state);
  const { bins, order, left, limit, overLimit } = yield* packWithin({ catalog, occupancy }, packed, headroom);
  const spare = new Set(model.itemsOf(podIndex.spare));
  const starved = overLimit.some((item) => !optional.has(item) && !spare.has(item));
  const rented = bins.filter(({ items }) =>
    items.some((item) => !optional.has(item) && !(starved && spare.has(item))),
  );
  if (optional.size > 0) {
    const carried = new Set(rented.flatMap(({ items }) => items));
    for (const item of optional)
      if (!carried.has(item))
        leaveOut(item, `It is annotated ${ANNOTATIONS.notDemand}, so no node is rented for it.`);
  }
  for (const [item, rule] of left)
    if (!optional.has(item))
      leaveOut(item, `No node that could be rented satisfies ${rule ? `the ${rule.what}` : 'its rules'}.`);
  const waitingOnLimit = overLimit.filter((item) => !optional.has(item));
  const limitName = limit === 'nodes' ? 'max-nodes' : 'max-price';
  const ceiling = limit === 'nodes' ? state.maxNodes : `${state.maxPricePerHour ?? 'not set'} an hour`;
  for (const item of waitingOnLimit) leaveOut(item, `It needs another node, and ${limitName} is ${ceiling}.`);
  const limitedPods = waitingOnLimit.filter((item) => !starved || !spare.has(item));

  const settled = targets.filter(
    ({ existing }) =>
      existing.state === 'ready' &&
      !podIndex.bound.get(existing.name)?.some((pod) => podIndex.isLeaving(pod)),
  );
  const overdue = settled.flatMap(({ items, host }) =>
    items
      .flatMap(membersOf)
      .filter((item) => !predicted.has(item.pod) && !attachments.waitsForDetach(item, host)),
  );
  // Pods whose volumes are being provisioned reserve the remaining room, so that their node is not released meanwhile.
  const keeping = provisioning.filter((item) => predicted.has(item.pod) || now < keepsRoomUntil(item));
  yield* new Assigner(occupancy).assignAll(hardestFirst(keeping, catalog.scale), targets);
  const lapsesAt = keeping
    .map(keepsRoomUntil)
    .reduce((first, at) => (at > now ? Math.min(first, at) : first), Infinity);
  return {
    rent: rented.map(({ offer, items }) => ({
      shape: offer.shape.name,
      zone: offer.zone,
      pods: namesOf(items),
      byOwner: countByOwner(items),
    })),
    assigned: new Map(
      targets.flatMap(({ existing, items }) =>
        items.length > 0 ? [[existing.name, items.flatMap(membersOf)] as const] : [],
      ),
    ),
    order: namesOf([...assigner.order, ...order]),
    unplaced,
    notes,
    limited: waitingOnLimit.length > 0 ? { limit: limitName, pods: namesOf(limitedPods) } : undefined,
    starved,
    rejections,
    requeueAt: Math.min(lapsesAt, trackUnboundPods(rejections, overdue, waitingByOwner, state.nodes, now)),
  };
}

function namesOf(items: readonly Item[]): string[] {
  return items.flatMap(membersOf).map(({ name }) => name);
}
