import type { Work } from '@ebbtide/time-slices';
import { PROTOCOLS, type Filter, type Protocol } from './node-rules';
import { merged, type Range } from './ranges';

/** The limit on address ranges and port ranges in all of a cluster's compiled rules. */
const MAX_COMPILED_ENTRIES = 1_000_000;
/** The same limit for one node's rules, which are serialised and loaded in one piece. */
export const MAX_NODE_ENTRIES = 50_000;

export class TooComplexError extends Error {}

/** Sets are interned: equal sets are the same object. */
export interface AddressSet {
  id: number;
  ranges: readonly Range[];
}

/** One thing that a rule allows. With no ports, it allows every protocol and port. */
export interface Permission {
  peers: AddressSet;
  ports?: { protocol: Protocol; first: number; last: number };
}

/** Makes one compilation's address sets and filters, and bounds the work that one cluster can cause. */
export class FilterBuilder {
  private readonly byContent = new Map<string, AddressSet>();
  private readonly unions = new Map<string, AddressSet>();
  private entries = 0;

  count(entries: number): void {
    this.entries += entries;
    if (this.entries > MAX_COMPILED_ENTRIES)
      throw new TooComplexError(
        `The cluster's NetworkPolicies compile to more than ${MAX_COMPILED_ENTRIES} address and port ranges.`,
      );
  }

  setOf(unmerged: readonly Range[]): AddressSet {
    const ranges = merged(unmerged);
    this.count(ranges.length + 1);
    const key = ranges.join(' ');
    const set = this.byContent.get(key) ?? { id: this.byContent.size, ranges };
    this.byContent.set(key, set);
    return set;
  }

  unionOf(sets: readonly AddressSet[]): AddressSet {
    this.count(sets.length);
    const distinct = [...new Set(sets)].sort((a, b) => a.id - b.id);
    const key = distinct.map(({ id }) => id).join();
    const union = this.unions.get(key) ?? this.setOf(distinct.flatMap(({ ranges }) => ranges));
    this.unions.set(key, union);
    return union;
  }

  /** Splits port ranges where permissions overlap, so that a packet needs one look-up however many there are. */
  *filterOf(permissions: readonly Permission[]): Work<Filter<AddressSet>> {
    const useful = permissions.filter(({ peers }) => peers.ranges.length > 0);
    const anyPort = useful.filter(({ ports }) => !ports).map(({ peers }) => peers);
    const filter: Filter<AddressSet> = { ports: [] };
    if (anyPort.length > 0) filter.anyPort = this.unionOf(anyPort);
    for (const protocol of PROTOCOLS) {
      const own = useful.flatMap(({ peers, ports }) =>
        ports?.protocol === protocol ? { peers, ...ports } : [],
      );
      const starting = Map.groupBy(own, ({ first }) => first);
      const edges = [...new Set(own.flatMap(({ first, last }) => [first, last + 1]))].sort((a, b) => a - b);
      let covering: typeof own = [];
      for (const [index, first] of edges.entries()) {
        covering = [...covering.filter(({ last }) => last >= first), ...(starting.get(first) ?? [])];
        if (covering.length === 0) continue;
        const peers = this.unionOf(covering.map((each) => each.peers));
        filter.ports.push({ protocol, first, last: (edges[index + 1] ?? 0) - 1, peers });
        yield;
      }
    }
    return filter;
  }
}
