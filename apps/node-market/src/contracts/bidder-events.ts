import {
  authorOf,
  eventKeys,
  Events,
  Invalid,
  NSID,
  parseAtUri,
  sameRef,
  VmHostKeys,
  VmNetworks,
  VmTerminations,
  type EventKind,
  type MarketReader,
  type Ref,
  type Stored,
  type ValueOf,
} from '@ebbtide/market';
import type { Winner } from '@ebbtide/sdk';

/** What a bidder reports about a guest in its event records. */
export interface GuestReport {
  /** Why the guest ended. */
  ended?: string;
  network?: string;
  hostKeys?: string[];
}

export type Peer = Pick<Winner, 'bidder' | 'endpoint'>;

/** Reads the bidder's event of this kind, whose record key is computed from the receipt. */
export async function findGuestReport(
  reader: MarketReader,
  kind: EventKind,
  receipt: Ref,
  peer: Peer,
): Promise<GuestReport | undefined> {
  const event = await reader.find(peer.bidder, Events, eventKeys(kind, receipt.uri).event);
  return event && readGuestReport(reader, event, receipt, peer);
}

/**
 * Throws `Invalid` unless the bidder signed the event and it refers to this receipt. An unknown kind gives an empty
 * report.
 */
export async function readGuestReport(
  reader: MarketReader,
  event: Stored<ValueOf<typeof Events>>,
  receipt: Ref,
  { bidder, endpoint }: Peer,
): Promise<GuestReport> {
  const { payload, receipt: named } = (await reader.verified(event, endpoint?.dialect)).value;
  if (!sameRef(named, receipt) || authorOf(event) !== bidder)
    throw new Invalid(`${event.uri} is about another contract`);
  if (authorOf(payload) !== bidder) throw new Invalid(`The payload of ${event.uri} is in another repository`);
  switch (parseAtUri(payload.uri).nsid) {
    case NSID.vmTerminated: {
      const { reason, message } = (await reader.followSigned(payload, VmTerminations, endpoint?.dialect))
        .value;
      return { ended: reason.slice(0, 64) + (message ? ` (${message.slice(0, 200)})` : '') };
    }
    case NSID.vmOnNetwork: {
      const { kind, address } = (await reader.follow(payload, VmNetworks)).value;
      return { network: [kind, address].filter(Boolean).join(' ').slice(0, 512) };
    }
    case NSID.vmHostKeys: {
      const { keys } = (await reader.followSigned(payload, VmHostKeys, endpoint?.dialect)).value;
      return { hostKeys: keys.slice(0, 8).map(({ fingerprint }) => fingerprint.slice(0, 128)) };
    }
    default:
      return {};
  }
}
