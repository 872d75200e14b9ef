import type { Profile } from '../pods/items';
import type { Host } from '../pods/node-filter';
import type { Spread } from '../pods/rules';
import type { Tally } from '../pods/tallies';

interface Count {
  byDomain: Map<string, number>;
  /** The domains of the first `hostsSeen` hosts. */
  domains: Set<string>;
  hostsSeen: number;
  /** The least of `byDomain`, which stands while `atLeast` domains still have it. */
  least: number;
  atLeast: number;
}

/** Who runs where, as far as any rule asks. It answers as the scheduler's filters do. */
export class Occupancy {
  private readonly counts: (Count | undefined)[] = [];
  private hosts: Host[] = [];

  copy(): Occupancy {
    const copy = new Occupancy();
    copy.hosts = [...this.hosts];
    this.counts.forEach((count, id) => {
      if (count)
        copy.counts[id] = { ...count, byDomain: new Map(count.byDomain), domains: new Set(count.domains) };
    });
    return copy;
  }

  addHost(host: Host): void {
    this.hosts.push(host);
  }

  add({ counts }: Profile, host: Host): void {
    for (const tally of counts) {
      const domain = domainOf(tally, host);
      if (domain === undefined || (tally.eligible && !tally.eligible(host))) continue;
      const count = this.countOf(tally);
      const before = count.byDomain.get(domain) ?? 0;
      count.byDomain.set(domain, before + 1);
      if (before === 0) count.atLeast = 0;
      else if (before === count.least) count.atLeast--;
    }
  }

  /** The rule that keeps a pod off a node, if one does. `ignores` leaves rules out. */
  refusal(profile: Profile, host: Host, ignores?: (tally: Tally) => boolean): Tally | undefined {
    for (const tally of profile.avoid) if (this.at(tally, host) > 0 && !ignores?.(tally)) return tally;
    for (const tally of profile.seek) {
      if (this.at(tally, host) > 0 || ignores?.(tally)) continue;
      // The first of a group that seeks itself may go anywhere.
      const isFirst = profile.seek.every(
        (each) => this.countOf(each).byDomain.size === 0 && profile.counts.includes(each),
      );
      if (!isFirst || domainOf(tally, host) === undefined) return tally;
    }
    for (const spread of profile.spread) {
      const { tally, maxSkew } = spread;
      if (ignores?.(tally)) continue;
      if (domainOf(tally, host) === undefined) return tally;
      const here = this.at(tally, host) + Number(profile.counts.includes(tally));
      if (here > maxSkew && here - this.least(spread) > maxSkew) return tally;
    }
    return undefined;
  }

  private at(tally: Tally, host: Host): number {
    const domain = domainOf(tally, host);
    return domain === undefined ? 0 : (this.counts[tally.id]?.byDomain.get(domain) ?? 0);
  }

  private least({ tally, minDomains }: Spread): number {
    const count = this.countOf(tally);
    for (const host of count.hostsSeen < this.hosts.length ? this.hosts.slice(count.hostsSeen) : []) {
      const domain = domainOf(tally, host);
      if (domain !== undefined && tally.eligible?.(host)) count.domains.add(domain);
    }
    count.hostsSeen = this.hosts.length;
    if (count.domains.size < minDomains || count.byDomain.size < count.domains.size) return 0;
    if (count.atLeast <= 0) {
      count.least = count.byDomain.values().reduce((a, b) => Math.min(a, b), Infinity);
      count.atLeast = count.byDomain
        .values()
        .reduce((total, each) => total + Number(each === count.least), 0);
    }
    return count.least;
  }

  private countOf({ id }: Tally): Count {
    return (this.counts[id] ??= {
      byDomain: new Map(),
      domains: new Set(),
      hostsSeen: 0,
      least: 0,
      atLeast: 0,
    });
  }
}

function domainOf({ perHost, topologyKey }: Tally, host: Host): string | undefined {
  return perHost ? host.name : host.labels[topologyKey];
}
