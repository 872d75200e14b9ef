import { isIPv4 } from 'node:net';
import { mayCall } from '@ebbtide/guarded-http';

/** What a node announces about itself, as one JSON line. It can't choose its addresses inside the cluster. */
export interface Announcement {
  publicKey: string;
  /** `address:port` of its direct interface, as the STUN server saw it. */
  outer?: string;
  /** Its local address on the route to the STUN server. */
  inner?: string;
}

export interface Peer extends Announcement {
  slot: number;
  /** The node's `rentalUid`, which distinguishes it from an earlier node with the same slot. */
  rental?: string;
}

/** A cluster's nodes by slot, the number from which a node's address and pod range are derived. */
export type Roster = ReadonlyMap<number, Peer>;

/** What the gateway sends, as one JSON line. The first on a stream is the whole roster. */
export interface RosterChange {
  put: Peer[];
  drop: number[];
}

export const MAX_ANNOUNCEMENT_BYTES = 512;

const KEY = /^[A-Za-z0-9+/]{42}[AEIMQUYcgkosw048]=$/;
const PRIVATE = ['10.0.0.0/8', '172.16.0.0/12', '192.168.0.0/16', '100.64.0.0/10'];

/** Undefined unless each field is well formed, since the fields become arguments of `wg` on other nodes. */
export function parseAnnouncement(line: string): Announcement | undefined {
  try {
    const { publicKey, outer, inner } = JSON.parse(line) as Record<string, unknown>;
    const isKey = typeof publicKey === 'string' && KEY.test(publicKey) && !/^A+=$/.test(publicKey);
    if (!isKey || !(outer === undefined || isEndpoint(outer))) return undefined;
    return inner === undefined || (typeof inner === 'string' && isIPv4(inner))
      ? { publicKey, outer, inner }
      : undefined;
  } catch {
    return undefined;
  }
}

function isEndpoint(text: unknown): text is string {
  const [, host = '', port] = (typeof text === 'string' && /^(.*):([1-9]\d{0,4})$/.exec(text)) || [];
  return isIPv4(host) && Number(port) <= 65_535;
}

/**
 * WireGuard identifies a peer by its key, so of two nodes with the same key, only the earlier (by `since`) is listed.
 */
export function rosterOf(members: { peer: Peer; since: number }[]): Roster {
  const byKey = new Map(
    members.toSorted((a, b) => b.since - a.since).map(({ peer }) => [peer.publicKey, peer]),
  );
  return new Map(byKey.values().map((peer) => [peer.slot, peer]));
}

export function changeBetween(before: Roster, after: Roster): RosterChange {
  const isSame = (a: Peer | undefined, b: Peer): boolean =>
    a?.publicKey === b.publicKey && a.outer === b.outer && a.inner === b.inner && a.rental === b.rental;
  return {
    put: [...after.values().filter((peer) => !isSame(before.get(peer.slot), peer))],
    drop: [...before.keys().filter((slot) => !after.has(slot))],
  };
}

export function changed(before: Roster, { put, drop }: RosterChange): Roster {
  const after = new Map([...before, ...put.map((peer) => [peer.slot, peer] as const)]);
  for (const slot of drop) after.delete(slot);
  return after;
}

/**
 * Where to try a peer directly. A peer is untrusted, so it may point us at a private address only if it seems to be
 * behind our own NAT, or if the STUN server sees us at a private address too.
 */
export function directEndpoint(self: Announcement, peer: Announcement, port: number): string | undefined {
  const [own, theirs] = [self.outer?.split(':')[0], peer.outer?.split(':')[0]];
  if (!theirs) return undefined;
  if (own === theirs && peer.inner && peer.inner !== self.inner && mayCall(peer.inner, PRIVATE))
    return `${peer.inner}:${port}`;
  return mayCall(theirs, own && !mayCall(own, []) ? PRIVATE : []) ? peer.outer : undefined;
}
