import { isBreak, type Work } from '@ebbtide/time-slices';
import { getOrCreate } from '../collections';
import type { Catalog } from '../packing/catalog';
import type { Item } from '../pods/items';
import type { Attachments } from './attachments';
import { Group } from './group';

/** A pod that can run only on the node to which a volume is attached. */
export interface TiedItem {
  item: Item;
  node: string;
  /** Why it waits, if it does not fit there. */
  reason: string;
}

export interface Sharing {
  /** The items that may go to any node. Pods that share a volume are merged into one item. */
  free: Item[];
  tied: TiedItem[];
  leftOut: { item: Item; reason: string }[];
}

/**
 * A durable volume is attached to one node, so the pods that share it go there together. `later` are pods that are
 * not placed now, for which a group's node should have room too.
 */
export function* groupBySharedVolumes(
  items: Item[],
  later: readonly Item[],
  attachments: Attachments,
  catalog: Catalog,
): Work<Sharing> {
  const sharing: Sharing = { free: items, tied: [], leftOut: [] };
  const users = items.filter(({ durable }) => durable.length > 0);
  if (users.length === 0) return sharing;
  const isLater = new Set(later);
  const replaced = new Map<Item, Item | undefined>();
  let step = 0;
  for (const sharers of connected([...users, ...later])) {
    if (isBreak(step++) || sharers.length > 16) yield;
    const attached = sharers
      .values()
      .flatMap((item) => attachedPvcsOf(item, attachments))
      .next().value;
    if (!attached && sharers.length === 1) continue;
    const placed = sharers.filter((item) => !isLater.has(item)).sort((a, b) => b.priority - a.priority);
    if (attached) {
      for (const item of placed) replaced.set(item, undefined);
      tie(placed, attached, attachments, sharing);
      continue;
    }
    const group = new Group(catalog);
    const shared = sharedPvcsOf(sharers);
    // A pod that no shape could run even alone keeps its own reason.
    const runnable = placed.filter((item) => !catalog.whyNone(item));
    for (const item of runnable) {
      replaced.set(item, undefined);
      if (!group.add(item)) sharing.leftOut.push({ item, reason: whyApart(item, shared) });
    }
    for (const item of sharers) if (isLater.has(item)) group.keepRoomFor(item);
    if (runnable[0]) replaced.set(runnable[0], group.asItem());
  }
  if (replaced.size === 0) return sharing;
  return {
    ...sharing,
    free: items.flatMap((item) => (replaced.has(item) ? (replaced.get(item) ?? []) : item)),
  };
}

interface AttachedPvc {
  name: string;
  node: string;
}

function attachedPvcsOf({ durable }: Item, attachments: Attachments): AttachedPvc[] {
  return durable.flatMap(({ key, name }) => {
    const node = attachments.nodeOf(key);
    return node === undefined ? [] : { name, node };
  });
}

function tie(
  items: Item[],
  ofGroup: AttachedPvc,
  attachments: Attachments,
  { tied, leftOut }: Sharing,
): void {
  const counted = new Set<string>();
  for (const item of items) {
    const [own, ...others] = attachedPvcsOf(item, attachments);
    const { name, node } = own ?? ofGroup;
    const apart = others.find((other) => other.node !== node);
    if (apart) {
      const reason = `Its PersistentVolumeClaims ${name} and ${apart.name} are attached to different nodes, ${node} and ${apart.node}.`;
      leftOut.push({ item, reason });
      continue;
    }
    const added = item.durable.filter(({ key }) => !attachments.nodeOf(key) && !counted.has(key));
    for (const { key } of added) counted.add(key);
    const subject = own
      ? `Its PersistentVolumeClaim ${name}`
      : `It shares a volume with a pod whose PersistentVolumeClaim ${name}`;
    tied.push({
      item: { ...item, need: { ...item.need, volumes: added.length } },
      node,
      reason: `${subject} is attached to node ${node}, so it can run only there, and it does not fit there.`,
    });
  }
}

function sharedPvcsOf(sharers: readonly Item[]): Set<string> {
  const [seen, shared] = [new Set<string>(), new Set<string>()];
  for (const { durable } of sharers) for (const { key } of durable) (seen.has(key) ? shared : seen).add(key);
  return shared;
}

function whyApart({ durable }: Item, shared: ReadonlySet<string>): string {
  const name = durable.find(({ key }) => shared.has(key))?.name;
  return `The pods that share its PersistentVolumeClaim ${name ?? ''} must run on one node, and no shape can hold it beside the others.`;
}

/** The sets of pods that are linked by shared volumes, directly or through other pods. */
function* connected(items: readonly Item[]): Generator<Item[]> {
  const users = new Map<string, Item[]>();
  for (const item of items)
    for (const { key, exclusive } of item.durable)
      if (!exclusive) getOrCreate(users, key, () => []).push(item);
  const seen = new Set<Item>();
  for (const first of items) {
    if (seen.has(first)) continue;
    const linked = new Set([first]);
    for (const item of linked) {
      seen.add(item);
      for (const { key } of item.durable) {
        for (const other of users.get(key) ?? []) linked.add(other);
        users.delete(key);
      }
    }
    yield [...linked];
  }
}
