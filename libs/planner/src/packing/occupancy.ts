import type { Profile } from '../pods/items';
import type { Host } from '../pods/node-filter';
import type { Spread } from '../pods/rules';
import type { PodCounter } from '../pods/counters';

interface Count {
  byDomain: Map<string, number>;
  /** The domains of the first `hostsSeen` hosts. */
  domains: Set<string>;
  hostsSeen: number;
  /** The minimum of `byDomain`. It is valid while `atLeast`, the number of domains that have it, is above zero. */
  least: number;
  atLeast: number;
}

/** Counts pods by topology domain, to check host ports, pod affinity and spread as kube-scheduler's filters do. */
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
    for (const counter of counts) {
      const domain = domainOf(counter, host);
      if (domain === undefined || (counter.eligible && !counter.eligible(host))) continue;
      const count = this.countOf(counter);
      const before = count.byDomain.get(domain) ?? 0;
      count.byDomain.set(domain, before + 1);
      if (before === 0) count.atLeast = 0;
      else if (before === count.least) count.atLeast--;
    }
  }

  /** The constraint that keeps a pod off a node, if any. Constraints for which `ignores` is true are skipped. */
  refusal(profile: Profile, host: Host, ignores?: (counter: PodCounter) => boolean): PodCounter | undefined {
    for (const counter of profile.avoid)
      if (this.at(counter, host) > 0 && !ignores?.(counter)) return counter;
    for (const counter of profile.requires) {
      if (this.at(counter, host) > 0 || ignores?.(counter)) continue;
      // As in kube-scheduler, the first pod of a group that has an affinity for itself may go anywhere.
      const isFirst = profile.requires.every(
        (each) => this.countOf(each).byDomain.size === 0 && profile.counts.includes(each),
      );
      if (!isFirst || domainOf(counter, host) === undefined) return counter;
    }
    for (const spread of profile.spread) {
      const { counter, maxSkew } = spread;
      if (ignores?.(counter)) continue;
      if (domainOf(counter, host) === undefined) return counter;
      const here = this.at(counter, host) + Number(profile.counts.includes(counter));
      if (here > maxSkew && here - this.least(spread) > maxSkew) return counter;
    }
    return undefined;
  }

  private at(counter: PodCounter, host: Host): number {
    const domain = domainOf(counter, host);
    return domain === undefined ? 0 : (this.counts[counter.id]?.byDomain.get(domain) ?? 0);
  }

  private least({ counter, minDomains }: Spread): number {
    const count = this.countOf(counter);
    for (const host of count.hostsSeen < this.hosts.length ? this.hosts.slice(count.hostsSeen) : []) {
      const domain = domainOf(counter, host);
      if (domain !== undefined && counter.eligible?.(host)) count.domains.add(domain);
    }
    count.hostsSeen = this.hosts.length;
    if (count.domains.size < minDomains || count.byDomain.size < count.domains.size) return 0;
    if (count.atLeast <= 0) {
      const sizes = [...count.byDomain.values()];
      count.least = sizes.reduce((a, b) => Math.min(a, b), Infinity);
      count.atLeast = sizes.filter((size) => size === count.least).length;
    }
    return count.least;
  }

  private countOf({ id }: PodCounter): Count {
    return (this.counts[id] ??= {
      byDomain: new Map(),
      domains: new Set(),
      hostsSeen: 0,
      least: 0,
      atLeast: 0,
    });
  }
}

function domainOf({ perHost, topologyKey }: PodCounter, host: Host): string | undefined {
  return perHost ? host.name : host.labels[topologyKey];
}
