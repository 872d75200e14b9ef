import { eventKeys, NSID, parseAtUri, receiptKey, bidKey, type Ref } from '@ebbtide/market';
import type { Process } from '../engine/loop';
import { world } from '../world';

const FLOOD = 300;

interface Follower {
  name: string;
  collections: readonly string[];
  owner?: Process;
  receive(uri: string): void;
}

/** A relay. It announces every record, unless it stalls, skips, repeats, floods or lies. */
export class Stream {
  stalledUntil = 0;
  private readonly followers: Follower[] = [];

  follow(follower: Follower): void {
    this.followers.push(follower);
  }

  announce(record: Ref): void {
    const { loop, random, faults } = world;
    for (const follower of this.followers.filter(({ owner }) => !owner?.dead)) {
      const send = (uris: string[], inMs: number): void => {
        const wanted = uris.filter((uri) => follower.collections.includes(parseAtUri(uri).nsid));
        if (wanted.length > 0) loop.after(inMs, () => wanted.forEach(follower.receive), follower.owner);
      };
      const what = `${parseAtUri(record.uri).rkey} to ${follower.name}`;
      const resumesAt = Math.max(loop.now, this.stalledUntil, faults.cutOffUntil.get('stream') ?? 0);
      const delayMs = resumesAt - loop.now + random.between(1, 50);
      const forged = answersTo(record);
      if (forged.length > 0 && faults.strikes('forged hints', what))
        send(
          Array.from({ length: FLOOD }, (_, index) => forged[index % forged.length]!),
          delayMs,
        );
      if (!follower.collections.includes(parseAtUri(record.uri).nsid) || faults.strikes('skipped hint', what))
        continue;
      send([record.uri], delayMs);
      if (faults.strikes('repeated hint', what)) send([record.uri], delayMs + random.between(1, 200_000));
    }
  }
}

/** The records that would answer this one, before any bidder has written them, and a stranger's. */
function answersTo(record: Ref): string[] {
  const { did, nsid } = parseAtUri(record.uri);
  const authors = [...world.market.bidders.map((each) => each.did), 'did:plc:stranger'];
  if (nsid === NSID.rfp)
    return authors.map((author) => `at://${author}/${NSID.bid}/${bidKey(author, record)}`);
  if (nsid === NSID.accept)
    return authors.map((author) => `at://${author}/${NSID.receipt}/${receiptKey(record)}`);
  return nsid === NSID.receipt
    ? [`at://${did}/${NSID.event}/${eventKeys('terminated', record.uri).event}`]
    : [];
}
