import { createdAt } from '@ebbtide/pods';
import { DURABLE } from '@ebbtide/sdk';
import type { HeldSeat } from '../model';
import type { Seating } from '../packing/seating';
import { canMountDurable } from '../pods/durable';
import type { Item } from '../pods/items';
import { membersOf } from './group';
import type { TiedItem } from './sharing';

/** How long after its creation a pod keeps its room while its volume is being provisioned. */
const PROVISIONING_MS = 120_000;

export function keepsRoomUntil({ pod }: Item): number {
  return (createdAt(pod) || Infinity) + PROVISIONING_MS;
}

/** Puts each pod on the node that has its volume. Returns those that do not fit there. */
export function seatTied(
  tied: readonly TiedItem[],
  seats: readonly HeldSeat[],
  seating: Seating,
): TiedItem[] {
  if (tied.length === 0) return [];
  const byName = new Map(seats.map((seat) => [seat.held.name, seat]));
  return tied.filter(({ item, node }) => {
    const seat = byName.get(node);
    return !seat || !seating.offer(item, seat);
  });
}

/** By pod that found no room: why a node that looks as if it had some can't take its volumes. */
export function volumeNotes(unseated: readonly Item[], seats: readonly HeldSeat[]): Map<string, string> {
  const notes = new Map<string, string>();
  const unable = seats.find(({ held }) => !canMountDurable(held))?.held.name;
  const leastRoom = seats.reduce((least, { room }) => Math.min(least, room.volumes), Infinity);
  const note = unable
    ? `Node ${unable} can't mount durable volumes, because its kernel lacks the support or its agent is from an earlier release.`
    : `A node can attach at most ${DURABLE.perNode} durable volumes.`;
  for (const item of unseated)
    if (item.need.volumes > leastRoom) for (const { name } of membersOf(item)) notes.set(name, note);
  return notes;
}
