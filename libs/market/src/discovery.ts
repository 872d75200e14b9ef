import * as z from 'zod';
import { bodyOf, Invalid, parseAs } from './errors';
import { NSID } from './nsid';
import { xrpcUrl, type MarketReader } from './reader';
import {
  Associations,
  Endorsements,
  Heartbeats,
  Offerings,
  parseAtUri,
  Relays,
  Vouches,
  type ValueOf,
} from './records';

// Reads the records by which requesters discover bidders, and by which one account vouches for or acts for another.

/**
 * An account puts this prefix and a DID in its `alsoKnownAs` to declare that it is an agent of that DID, its principal.
 */
export const AGENT_OF = 'https://ident.link/agent-of/';
const MAX_PRINCIPALS = 4;
const MAX_LEVELS = 3;
const MAX_RELAYS = 8;
const MAX_LISTED = 1_000;
const HEARTBEAT_MS = 300_000;

const reposAnswer = z.object({
  repos: z.array(z.object({ did: z.string().max(2_048) })),
  cursor: z.string().max(2_048).optional(),
});

/** An account's verdicts on other DIDs: true for a vouch, and false for a denouncement. */
export async function vouchesOf(reader: MarketReader, did: string): Promise<Map<string, boolean>> {
  const records = await reader.list(did, Vouches);
  return new Map(
    records.map(({ uri, value }) => [uri.slice(uri.lastIndexOf('/') + 1), value.kind !== 'denounce']),
  );
}

export async function relaysOf(reader: MarketReader, did: string): Promise<string[]> {
  const relays = (await reader.find(did, Relays, 'self').catch(ifInvalid))?.value.relays ?? [];
  return relays.filter((url) => URL.canParse(url)).slice(0, MAX_RELAYS);
}

/** The first thousand accounts that a relay knows to have an offering. */
export async function offerersOn(reader: MarketReader, relay: string): Promise<string[]> {
  const what = `Listing the offerings on ${relay}`;
  const dids: string[] = [];
  let cursor: string | undefined;
  for (let page = 0; page < 10 && dids.length < MAX_LISTED; page++) {
    const query = { collection: NSID.offering, limit: '500', ...(cursor && { cursor }) };
    const url = xrpcUrl(relay, 'com.atproto.sync.listReposByCollection', query);
    const answer = parseAs(reposAnswer, bodyOf(await reader.get(url), what), what);
    dids.push(...answer.repos.slice(0, MAX_LISTED - dids.length).map(({ did }) => did));
    cursor = answer.cursor;
    if (!cursor || answer.repos.length === 0) break;
  }
  return dids;
}

/**
 * The accounts that this one is an agent of, directly or indirectly. A link counts only if the agent names the
 * principal, and the principal has an endorsement and an unexpired association record for the agent.
 */
export async function principalsOf(
  reader: MarketReader,
  did: string,
  levels = MAX_LEVELS,
): Promise<string[]> {
  if (levels === 0) return [];
  const named = (await reader.identities.resolve(did)).aliases
    .filter((alias) => alias.startsWith(AGENT_OF))
    .slice(0, MAX_PRINCIPALS)
    .map((alias) => alias.slice(AGENT_OF.length));
  const chains = await Promise.all(
    named.map(async (principal) => {
      const [endorsement, association] = await Promise.all([
        reader.find(principal, Endorsements, did).catch(ifInvalid),
        reader.find(principal, Associations, did).catch(ifInvalid),
      ]);
      const { agent, expiresAt } = association?.value ?? {};
      const holds =
        endorsement?.value.agent === did &&
        agent === did &&
        (!expiresAt || Date.parse(expiresAt) > reader.clock.now());
      return holds ? [principal, ...(await principalsOf(reader, principal, levels - 1))] : [];
    }),
  );
  return [...new Set(chains.flat())].filter((principal) => principal !== did);
}

/** A bidder's offering of VMs: under `self`, or where its heartbeat points, or else the newest that it lists. */
export async function findOffering(
  reader: MarketReader,
  did: string,
): Promise<ValueOf<typeof Offerings> | undefined> {
  const own = await reader.find(did, Offerings, 'self');
  if (own) return own.value;
  const beat = await reader.find(did, Heartbeats, 'self');
  const named = beat && (await reader.find(did, Offerings, parseAtUri(beat.value.offering).rkey));
  return (named ?? (await reader.list(did, Offerings)).find(({ value }) => value.appliesTo.includes(NSID.vm)))
    ?.value;
}

/**
 * Whether the bidder has shown recently that it runs. A Deno-dialect bidder has no heartbeat record and refreshes its
 * offering every five minutes, so it is allowed twice as long.
 */
export async function isAlive(
  reader: MarketReader,
  did: string,
  offering: ValueOf<typeof Offerings>,
): Promise<boolean> {
  const beat = await reader.find(did, Heartbeats, 'self');
  const last = beat?.value.createdAt ?? offering.refreshedAt ?? offering.createdAt ?? '';
  return reader.clock.now() - Date.parse(last) <= HEARTBEAT_MS * (beat ? 1 : 2);
}

/** For `catch`: treats a malformed record as absent. A failed read is still thrown. */
export function ifInvalid(error: unknown): undefined {
  if (error instanceof Invalid) return undefined;
  throw error;
}
