import type { Duplex } from 'node:stream';
import { watch, type Controller, type Requeue } from '@ebbtide/controller-kit';
import { Hosting } from '@ebbtide/hosting';
import {
  changeBetween,
  MAX_ANNOUNCEMENT_BYTES,
  parseAnnouncement,
  rosterOf,
  type Announcement,
  type Roster,
} from '@ebbtide/mesh';
import { ANNOTATIONS, isHeld, rentalUid, placeOf, type NodeClaim } from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import { NodeClaimAnnotator } from '../nodes/node-claim-annotator';
import { Tunnels } from '../nodes/tunnels';

interface NodeStream {
  clusterId: string;
  stream: Duplex;
  sent?: Roster;
  announced?: Announcement;
}

interface Members {
  roster: Roster;
  /**
   * NodeClaim uids by slot (a node's number in its cluster's address range), including nodes that have announced
   * nothing.
   */
  uids: Map<number, string>;
  slots: Map<string, number>;
}

/** The WireGuard details that a NodeClaim's node has announced, and since when it has had that public key. */
function storedOn({ metadata }: NodeClaim): { announcement: Announcement; since: number } | undefined {
  const text = metadata.annotations?.[ANNOTATIONS.wireguard] ?? '';
  const announcement = parseAnnouncement(text);
  return announcement && { announcement, since: Number((JSON.parse(text) as { since: unknown }).since) };
}

/**
 * Stores each node's WireGuard announcement on its NodeClaim, where all replicas see it, and sends each node its
 * peers.
 */
@Injectable()
export class WireguardPeers {
  private readonly nodeStreams = new Map<string, NodeStream>();
  private readonly members = new Map<string, Members>();
  private readonly annotator: NodeClaimAnnotator;
  private readonly writes: Controller;

  constructor(
    private readonly hosting: Hosting,
    tunnels: Tunnels,
  ) {
    this.annotator = new NodeClaimAnnotator(hosting, ANNOTATIONS.wireguard);
    tunnels.channels.peers = (uid, stream) => this.attach(uid, stream);
    const { nodeClaims } = hosting;
    nodeClaims.onChange(({ spec }) => this.members.delete(spec.cluster.id));
    hosting.onEveryReplica({
      name: 'rosters',
      for: watch(nodeClaims, ({ spec }) => spec.cluster.id),
      reconcile: (clusterId) => Promise.resolve(this.pushAll(clusterId)),
    });
    this.writes = hosting.onEveryReplica({
      name: 'announcements',
      for: this.annotator.changesOf(this.nodeStreams),
      reconcile: (uid) => this.store(uid),
    });
  }

  /**
   * Finds a relayed packet's destination. Only the sender's own cluster is searched, so no packet can reach another
   * cluster.
   */
  route(sender: string, slot: number): { to: string; from: number } | undefined {
    const { uids, slots } = this.membersOf(this.hosting.nodeClaim(sender)?.spec.cluster.id ?? '');
    const [to, from] = [uids.get(slot), slots.get(sender)];
    return to && from && to !== sender ? { to, from } : undefined;
  }

  private membersOf(clusterId: string): Members {
    const known = this.members.get(clusterId);
    if (known) return known;
    const held = this.hosting
      .nodeClaimsOf(clusterId)
      .filter(isHeld)
      .map((claim) => ({
        uid: rentalUid(claim),
        slot: placeOf(claim.spec).slot,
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
    const listener: NodeStream = { clusterId: this.hosting.nodeClaim(uid)?.spec.cluster.id ?? '', stream };
    this.nodeStreams.set(uid, listener);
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
      .once('close', () => this.nodeStreams.get(uid) === listener && this.nodeStreams.delete(uid));
    this.push(listener);
  }

  private async store(uid: string): Promise<Requeue> {
    const [announced, claim] = [this.nodeStreams.get(uid)?.announced, this.hosting.nodeClaim(uid)];
    if (!announced || !claim || !isHeld(claim)) return;
    const stored = storedOn(claim);
    if (JSON.stringify(stored?.announcement) === JSON.stringify(announced)) return;
    const since =
      stored?.announcement.publicKey === announced.publicKey ? stored.since : this.hosting.clock.now();
    return this.annotator.write(claim, JSON.stringify({ ...announced, since }));
  }

  private pushAll(clusterId: string): undefined {
    for (const claim of this.hosting.nodeClaimsOf(clusterId)) {
      const listener = this.nodeStreams.get(rentalUid(claim));
      if (listener) this.push(listener);
    }
  }

  /** Sends the changes to a node's peer list. A node that is not reading gets nothing more until its stream drains. */
  private push(listener: NodeStream): void {
    const { stream, sent, clusterId } = listener;
    if (!stream.writable || stream.writableNeedDrain) return;
    const { roster } = this.membersOf(clusterId);
    const change = changeBetween(sent ?? new Map(), roster);
    listener.sent = roster;
    if (!sent || change.put.length + change.drop.length > 0) stream.write(`${JSON.stringify(change)}\n`);
  }
}
