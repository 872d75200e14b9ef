import type { Pod } from '@ebbtide/pods';
import type { Work } from '@ebbtide/time-slices';
import type { Model } from './model';
import type { Occupancy } from './packing/occupancy';
import { hardestFirst, Assigner } from './packing/assigner';
import type { Item } from './pods/items';
import type { ExistingNode } from './state';
import { Attachments } from './volumes/attachments';
import { groupBySharedVolumes } from './volumes/sharing';

export interface SimulatedMove {
  occupancy: Occupancy;
  items: Item[];
  /** The pods that fit on none of the nodes. */
  left: Item[];
}

/** Simulates moving pods to other nodes. Returns undefined if one of them could not run anywhere else. */
export function* simulateMove(
  model: Model,
  pods: readonly Pod[],
  nodes: ExistingNode[],
): Work<SimulatedMove | undefined> {
  const { podIndex, catalog } = model;
  const { occupancy, targets } = yield* model.simulateNodes(nodes);
  const moving = model.itemsOf(pods);
  if (moving.length < pods.length || moving.some(({ obstacle }) => obstacle)) return undefined;
  // Pending pods that share a moved volume need room beside it, or a node would be rented as soon as it was detached.
  const waiting = model
    .itemsOf(podIndex.waiting)
    .filter(({ durable, obstacle }) => durable.length > 0 && !obstacle);
  const attachments = new Attachments(model, nodes);
  const { free: items, tied, leftOut } = yield* groupBySharedVolumes(moving, waiting, attachments, catalog);
  if (tied.length + leftOut.length > 0) return undefined;
  const left = yield* new Assigner(occupancy).assignAll(hardestFirst(items, catalog.scale), targets);
  return { occupancy, items, left };
}
