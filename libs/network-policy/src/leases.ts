import type { RulesUpdate } from './node-rules';

/** A pod keeps one address for its whole life, even when its sandbox is recreated. */
export interface Lease {
  address: string;
  /** The node's end of the pod's veth pair. */
  link?: string;
  /** The first generation of rules that did not have the pod. */
  goneAt?: { epoch: string; generation: number };
}

export interface Leases {
  byPod: Record<string, Lease>;
  /** The last byte of the most recently assigned address. */
  cursor: number;
  /** Whether every address has been assigned at least once. */
  hasWrapped?: boolean;
}

/** The node itself has the first address of its pod range. */
const [FIRST_HOST, LAST_HOST] = [2, 254];
const HOSTS = LAST_HOST - FIRST_HOST + 1;

export const NO_LEASES: Leases = { byPod: {}, cursor: FIRST_HOST - 1 };

/** The address at which pods reach their node. */
export function routerOf(podCidr: string): string {
  return podCidr.replace(/0\/24$/, '1');
}

/**
 * Assigns each new pod an address, while any is free. An address is free again only when its pod's interface is gone
 * and no node's rules can still name it, so the next pod inherits no permission. No address in `tracked` is assigned.
 */
export function renewedLeases(
  leases: Leases,
  { epoch, generation, settled, rules }: RulesUpdate,
  podCidr: string,
  linkExists: (link: string) => boolean,
  tracked: ReadonlySet<string> = new Set(),
): Leases {
  const byPod: Leases['byPod'] = {};
  for (const [uid, { goneAt, ...lease }] of Object.entries(leases.byPod)) {
    const since = goneAt?.epoch === epoch ? goneAt : { epoch, generation };
    if (uid in rules.pods) byPod[uid] = lease;
    else if (settled < since.generation || (lease.link && linkExists(lease.link)))
      byPod[uid] = { ...lease, goneAt: since };
  }
  const addressOf = (host: number): string => podCidr.replace(/0\/24$/, String(host));
  const taken = new Set(Object.values(byPod).map(({ address }) => address));
  const free = Array.from(
    { length: HOSTS },
    (_, step) => FIRST_HOST + ((leases.cursor - FIRST_HOST + 1 + step) % HOSTS),
  ).filter((host) => !taken.has(addressOf(host)) && !tracked.has(addressOf(host)));
  let { cursor, hasWrapped } = leases;
  for (const uid of Object.keys(rules.pods)) {
    const host = uid in byPod ? undefined : free.shift();
    if (host === undefined) continue;
    hasWrapped ||= host <= cursor;
    cursor = host;
    byPod[uid] = { address: addressOf(host) };
  }
  return { byPod, cursor, hasWrapped };
}

/** Deletes an address's conntrack entries, so that replies meant for its previous pod don't reach its next one. */
export function forgetConnectionsScript(address: string): string {
  // conntrack exits with status 1 if it finds no entry, so its output is checked instead.
  return ['--orig-src', '--reply-src']
    .map(
      (end) => `conntrack --delete ${end} ${address} 2>&1 >/dev/null | grep 'flow entries have been deleted'`,
    )
    .join(' &&\n');
}

/**
 * The addresses whose next pod would inherit a connection, given the text of `/proc/net/nf_conntrack`. An unanswered
 * packet to an address does not count: its sender could as well send it to the next pod, and a scan would otherwise
 * use up every address.
 */
export function trackedAddresses(table: string): Set<string> {
  const entries = table.matchAll(/ src=(\S+) .*?(\[UNREPLIED\] )?src=(\S+)/g);
  return new Set(
    entries.flatMap(([, client = '', unanswered, server = '']) => (unanswered ? [client] : [client, server])),
  );
}
