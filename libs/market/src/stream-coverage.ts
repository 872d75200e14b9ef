import * as z from 'zod';
import { relaysOf } from './discovery';
import { xrpcUrl, type MarketReader } from './reader';
import type { Offerings, ValueOf } from './records';

const MAX_ASKED = 8;

const notCarried = z.union([
  z.object({ error: z.literal('RepoNotFound') }),
  z.object({ active: z.literal(false) }),
]);

/**
 * Says why a bidder that takes no calls can't see an account's records, if there is evidence of that. A relay can be
 * asked which repositories it carries, and a Jetstream can't. A bidder that does not name its streams is assumed to
 * follow the relays that it recommends, or those in `knownRelays`.
 */
export async function whyUnheard(
  reader: MarketReader,
  account: string,
  bidder: { did: string; offering: ValueOf<typeof Offerings> },
  knownRelays: readonly string[],
): Promise<string | undefined> {
  const { follows = [] } = bidder.offering;
  if (follows.includes('pds')) return undefined;
  const firehoses = follows
    .flatMap((url) => URL.parse(url.replace(/^ws/, 'http')) ?? [])
    .filter(({ protocol, pathname }) => protocol.startsWith('http') && !/\/subscribe\/*$/.test(pathname))
    .map(({ origin }) => origin);
  const isCertain = follows.length > 0 && firehoses.length === follows.length;
  const assumed = isCertain ? [] : [...knownRelays, ...(await relaysOf(reader, bidder.did))];
  const servers = [...new Set([...firehoses, ...assumed])];
  if (servers.length === 0 || servers.length > MAX_ASKED) return undefined;
  const answers = await Promise.all(
    servers.map((server) => reader.get(xrpcUrl(server, 'com.atproto.sync.getRepoStatus', { did: account }))),
  );
  if (!answers.every(({ body }) => notCarried.safeParse(body).success)) return undefined;
  const pds = new URL((await reader.identities.resolve(account)).pds).host;
  const hosts = servers.map((server) => new URL(server).host).join(', ');
  const verdict = isCertain ? 'is on no stream that it follows' : 'is probably on no stream that it follows';
  return `it takes no calls, and the account's PDS, ${pds}, ${verdict}. The account is unknown to ${hosts.slice(0, 300)}. Ask the PDS's operator to request a crawl, or the bidder to follow that PDS`;
}
