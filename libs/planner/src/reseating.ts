import type { Work } from '@ebbtide/time-slices';
import type { Pod } from 'kubernetes-types/core/v1';
import type { Model } from './model';
import type { Occupancy } from './packing/occupancy';
import { hardestFirst, Seating } from './packing/seating';
import type { Item } from './pods/items';
import type { HeldNode } from './state';
import { Attachments } from './volumes/attachments';
import { groupBySharedVolumes } from './volumes/sharing';

export interface Reseated {
  occupancy: Occupancy;
  items: Item[];
  /** Those that found no room. */
  left: Item[];
}

/** Tries running pods on other nodes. Undefined if one of them could not run anywhere else. */
export function* reseat(model: Model, pods: readonly Pod[], nodes: HeldNode[]): Work<Reseated | undefined> {
  const { census, catalog } = model;
  const { occupancy, seats } = yield* model.layOut(nodes);
  const moving = model.itemsOf(pods);
  if (moving.length < pods.length || moving.some(({ obstacle }) => obstacle)) return undefined;
  // Pods that wait for room beside a volume would rent a node as soon as it was detached.
  const waiting = model
    .itemsOf(census.waiting)
    .filter(({ durable, obstacle }) => durable.length > 0 && !obstacle);
  const {
    free: items,
    tied,
    leftOut,
  } = yield* groupBySharedVolumes(moving, waiting, new Attachments(model, nodes), catalog);
  if (tied.length + leftOut.length > 0) return undefined;
  const left = yield* new Seating(occupancy).seat(hardestFirst(items, catalog.scale), seats);
  return { occupancy, items, left };
}
