import type { Duplex } from 'node:stream';
import { Controller, watch, type Requeue } from '@ebbtide/controller-kit';
import { Hosting } from '@ebbtide/hosting';
import {
  changeBetween,
  MAX_ANNOUNCEMENT_BYTES,
  parseAnnouncement,
  rosterOf,
  type Announcement,
  type Roster,
} from '@ebbtide/mesh';
import { ANNOTATIONS, isHeld, rentalUid, slotOf, type NodeClaim } from '@ebbtide/sdk';
import { Log } from '@ebbtide/service';
import { Injectable } from '@nestjs/common';
import { ClaimNotes } from '../nodes/claim-notes';
import { Tunnels } from '../nodes/tunnels';

interface Listener {
  clusterId: string;
  stream: Duplex;
  sent?: Roster;
  announced?: Announcement;
}

interface Members {
  roster: Roster;
  /** By slot, whether or not the node has announced itself. */
  uids: Map<number, string>;
  slots: Map<string, number>;
}

/** What a claim's node has announced, and since when it has had that key. */
function storedOn({ metadata }: NodeClaim): { announcement: Announcement; since: number } | undefined {
  const text = metadata.annotations?.[ANNOTATIONS.wireguard] ?? '';
  const announcement = parseAnnouncement(text);
  return announcement && { announcement, since: Number((JSON.parse(text) as { since: unknown }).since) };
}

/** Stores what each node announces on its claim, where every replica sees it, and tells each node of its peers. */
@Injectable()
export class Rosters {
  private readonly listeners = new Map<string, Listener>();
  private readonly members = new Map<string, Members>();
  private readonly notes: ClaimNotes;
  private readonly writes: Controller;

  constructor(
    private readonly hosting: Hosting,
    tunnels: Tunnels,
    log: Log,
  ) {
    this.notes = new ClaimNotes(hosting, ANNOTATIONS.wireguard);
    tunnels.channels.peers = (uid, stream) => this.attach(uid, stream);
    const { claims, clock } = hosting;
    claims.onChange(({ spec }) => this.members.delete(spec.cluster.id));
    new Controller(
      {
        name: 'rosters',
        for: watch(claims, ({ spec }) => spec.cluster.id),
        reconcile: (clusterId) => Promise.resolve(this.pushAll(clusterId)),
      },
      log,
      clock,
    ).start();
    this.writes = new Controller(
      {
        name: 'announcements',
        for: watch(
          claims,
          (claim, { deleted }) => !deleted && this.listeners.has(rentalUid(claim)) && rentalUid(claim),
        ),
        reconcile: (uid) => this.store(uid),
      },
      log,
      clock,
    ).start();
  }

  /** A slot is looked up among the held claims of the sender's own cluster, so no other cluster can be named. */
  route(sender: string, slot: number): { to: string; from: number } | undefined {
    const { uids, slots } = this.membersOf(this.hosting.claim(sender)?.spec.cluster.id ?? '');
    const [to, from] = [uids.get(slot), slots.get(sender)];
    return to && from && to !== sender ? { to, from } : undefined;
  }

  private membersOf(clusterId: string): Members {
    const known = this.members.get(clusterId);
    if (known) return known;
    const held = this.hosting
      .claimsOf(clusterId)
      .filter(isHeld)
      .map((claim) => ({
        uid: rentalUid(claim),
        slot: slotOf(claim.spec.address) ?? 0,
        stored: storedOn(claim),
      }));
    const members = {
      roster: rosterOf(
        held.flatMap(({ slot, uid, stored }) =>
          stored ? [{ peer: { ...stored.announcement, slot, rental: uid }, since: stored.since }] : [],
        ),
      ),
      uids: new Map(held.map(({ slot, uid }) => [slot, uid])),
      slots: new Map(held.map(({ slot, uid }) => [uid, slot])),
    };
    if (held.length > 0) this.members.set(clusterId, members);
    return members;
  }

  private attach(uid: string, stream: Duplex): void {
    const listener: Listener = { clusterId: this.hosting.claim(uid)?.spec.cluster.id ?? '', stream };
    this.listeners.set(uid, listener);
    let rest = '';
    stream
      .setEncoding('latin1')
      .on('data', (text: string) => {
        const lines = (rest + text).split('\n');
        rest = (lines.pop() ?? '').slice(0, MAX_ANNOUNCEMENT_BYTES);
        const announced = parseAnnouncement(lines.at(-1)?.slice(0, MAX_ANNOUNCEMENT_BYTES) ?? '');
        if (!announced) return;
        listener.announced = announced;
        this.writes.enqueue(uid);
      })
      .on('drain', () => this.push(listener))
      .once('close', () => this.listeners.get(uid) === listener && this.listeners.delete(uid));
    this.push(listener);
  }

  private async store(uid: string): Promise<Requeue> {
    const [announced, claim] = [this.listeners.get(uid)?.announced, this.hosting.claim(uid)];
    if (!announced || !claim || !isHeld(claim)) return;
    const stored = storedOn(claim);
    if (JSON.stringify(stored?.announcement) === JSON.stringify(announced)) return;
    const since =
      stored?.announcement.publicKey === announced.publicKey ? stored.since : this.hosting.clock.now();
    return this.notes.write(claim, JSON.stringify({ ...announced, since }));
  }

  private pushAll(clusterId: string): undefined {
    for (const claim of this.hosting.claimsOf(clusterId)) {
      const listener = this.listeners.get(rentalUid(claim));
      if (listener) this.push(listener);
    }
  }

  /** A node that does not read is sent nothing more until it does. */
  private push(listener: Listener): void {
    const { stream, sent, clusterId } = listener;
    if (!stream.writable || stream.writableNeedDrain) return;
    const { roster } = this.membersOf(clusterId);
    const change = changeBetween(sent ?? new Map(), roster);
    listener.sent = roster;
    if (!sent || change.put.length + change.drop.length > 0) stream.write(`${JSON.stringify(change)}\n`);
  }
}
