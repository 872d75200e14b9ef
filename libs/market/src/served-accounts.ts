import { createHash } from 'node:crypto';
import type { Offerings, ValueOf } from './records';

/** A longer list is not published, because every requester reads the offering. */
const MAX_PUBLISHED = 500;

type Served = ValueOf<typeof Offerings>['serves'];

/** With digests, a requester can look itself up, and the bidder's list of accounts is not readable in its repository. */
function digestOf(bidder: string, did: string): string {
  return createHash('sha256').update(`${bidder} ${did}`).digest('hex').slice(0, 16);
}

/** The `serves` field of an offering, for a bidder that serves these accounts, and the agents of these others. */
export function servedField(bidder: string, accounts: string[], agentsOf: string[] = []): Served {
  if (accounts.length + agentsOf.length > MAX_PUBLISHED) return undefined;
  const digests = (dids: string[]): string[] => dids.map((did) => digestOf(bidder, did));
  return { accounts: digests(accounts), agentsOf: digests(agentsOf) };
}

/** Whether the bidder says that it serves an account that is an agent of `principals`. */
export function isServed(
  bidder: string,
  { accounts, agentsOf }: NonNullable<Served>,
  account: string,
  principals: readonly string[],
): boolean {
  return (
    accounts.includes(digestOf(bidder, account)) ||
    principals.some((principal) => agentsOf.includes(digestOf(bidder, principal)))
  );
}
