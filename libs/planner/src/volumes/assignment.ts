import { createdAt } from '@ebbtide/pods';
import { DURABLE } from '@ebbtide/sdk';
import type { ExistingTarget } from '../model';
import type { Assigner } from '../packing/assigner';
import { canMountDurable } from '../pods/durable';
import type { Item } from '../pods/items';
import { membersOf } from './group';
import type { TiedItem } from './sharing';

/** For how long after a pod's creation room is reserved for it on a node, while its volume is being provisioned. */
const PROVISIONING_MS = 120_000;

export function keepsRoomUntil({ pod }: Item): number {
  return (createdAt(pod) || Infinity) + PROVISIONING_MS;
}

/** Assigns each pod to the node where its volume is attached. Returns the pods that do not fit there. */
export function assignToVolumeNodes(
  tied: readonly TiedItem[],
  targets: readonly ExistingTarget[],
  assigner: Assigner,
): TiedItem[] {
  if (tied.length === 0) return [];
  const byName = new Map(targets.map((target) => [target.existing.name, target]));
  return tied.filter(({ item, node }) => {
    const target = byName.get(node);
    return !target || !assigner.tryAssign(item, target);
  });
}

/** By unassigned pod: why a node that seems to have room for it can't attach its volumes. */
export function volumeNotes(
  unassigned: readonly Item[],
  targets: readonly ExistingTarget[],
): Map<string, string> {
  const notes = new Map<string, string>();
  const unable = targets.find(({ existing }) => !canMountDurable(existing))?.existing.name;
  const leastRoom = targets.reduce((least, { room }) => Math.min(least, room.volumes), Infinity);
  const note = unable
    ? `Node ${unable} can't mount durable volumes, because its kernel lacks the support or its agent is from an earlier release.`
    : `A node can attach at most ${DURABLE.perNode} durable volumes.`;
  for (const item of unassigned)
    if (item.need.volumes > leastRoom) for (const { name } of membersOf(item)) notes.set(name, note);
  return notes;
}
