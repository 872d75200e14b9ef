import { allocatable, DURABLE, LABELS, shapeLabels, type Shape } from '@ebbtide/sdk';
import { getOrCreate } from '../collections';
import type { Item, Profile, ParsedPods } from '../pods/items';
import { HOSTNAME, type Host, type NodeFilter } from '../pods/node-filter';
import {
  describe,
  fits,
  larger,
  minus,
  NOTHING,
  readResources,
  totalOf,
  type Resources,
} from '../pods/resources';
import type { ClusterState } from '../state';

/** A node that could be rented. */
export interface Offer {
  id: number;
  shape: Shape;
  /** Set only if some pod's constraints depend on the zone. */
  zone: string | undefined;
  price: number;
  host: Host;
  /** The allocatable resources that remain after its DaemonSet pods. */
  room: Resources;
  family: Family;
}

/** Offers that are equivalent for pod affinity and topology spread, so a planned node can switch between them. */
export interface Family {
  /** The family's values for the topology keys that constraints use, as one string. */
  topology: string;
  daemons: Item[];
}

/** Some offers of one family. */
export interface Choice {
  id: number;
  family: Family;
  all: Offer[];
  /** Sorted by price, without the offers for which a cheaper one is at least as large. */
  best: Offer[];
}

const UNNAMED = '(new)';

export function hostOf(
  name: string,
  shape: Shape,
  zone: string | undefined,
  commonLabels: Record<string, string>,
): Host {
  const labels = { ...commonLabels, ...(zone && { [LABELS.zone]: zone }), ...shapeLabels(shape) };
  return { name, labels: { ...labels, [HOSTNAME]: name }, taints: shape.taints ?? [] };
}

/** The DaemonSet pods that would run on a node. Of two that need the same host port, only the first runs. */
export function daemonsOn(host: Host, daemons: readonly Item[]): Item[] {
  const running: Item[] = [];
  for (const daemon of daemons)
    if (daemon.profile.filter.admits(host) && !clashOf(daemon.profile, { daemons: running }))
      running.push(daemon);
  return running;
}

export function capacityOf(shape: Shape): Resources {
  const { cpu, memory, pods, storage } = allocatable(shape);
  const { other } = readResources(shape.resources);
  return { cpu, memory, pods, storage, volumes: DURABLE.perNode, other };
}

export function cheapestFor(load: Resources, offers: readonly Offer[]): Offer | undefined {
  for (const offer of offers) if (fits(load, offer.room)) return offer;
  return undefined;
}

export function undominated(offers: readonly Offer[]): Offer[] {
  const best: Offer[] = [];
  for (const offer of offers.toSorted(
    (a, b) => a.price - b.price || b.room.cpu - a.room.cpu || b.room.memory - a.room.memory,
  ))
    if (!best.findLast(({ room }) => fits(offer.room, room))) best.push(offer);
  return best;
}

/** What can be rented, and which of it each pod may run on. */
export class Catalog {
  readonly offers: Offer[] = [];
  /** The most that any offer has of each resource. */
  readonly scale: Resources;
  /** The price of the dearest offer, or 1 if all are free. */
  readonly highestPrice: number;
  private readonly choices = new Map<string, Choice>();
  private readonly intersections = new Map<string, Choice>();
  private readonly byFilter = new Map<NodeFilter, Choice[]>();
  private readonly byProfile = new Map<Profile, Choice[]>();

  constructor(
    { shapes, zones = [], commonLabels }: ClusterState,
    { counters, rules }: ParsedPods,
    daemons: readonly Item[],
  ) {
    const keys = [
      ...new Set(counters.filter(({ perHost }) => !perHost).map(({ topologyKey }) => topologyKey)),
    ];
    const families = new Map<string, Family>();
    const byZone = zones.length > 0 && rules.mentions(LABELS.zone);
    for (const shape of shapes) {
      for (const zone of byZone && !shape.labels?.[LABELS.zone] ? zones : [undefined]) {
        const host = hostOf(UNNAMED, shape, zone, commonLabels);
        const own = daemonsOn(host, daemons);
        const topology = JSON.stringify(keys.map((key) => host.labels[key]));
        const key = `${topology} ${own.map(({ name }) => name).join()}`;
        const family = getOrCreate(families, key, () => ({ topology, daemons: own }));
        const room = minus(capacityOf(shape), totalOf(own));
        const id = this.offers.length;
        this.offers.push({ id, shape, zone, price: shape.pricePerHour, host, room, family });
      }
    }
    this.scale = this.offers.map(({ room }) => room).reduce(larger, NOTHING);
    this.highestPrice = this.offers.reduce((most, { price }) => Math.max(most, price), 0) || 1;
  }

  /** The offers that a pod may run on, as one Choice for each family. */
  choicesOf(profile: Profile): Choice[] {
    return getOrCreate(this.byProfile, profile, () =>
      this.admitting(profile.filter).filter(({ family }) => !clashOf(profile, family)),
    );
  }

  /** The offers that are in both. */
  intersect(a: Choice, b: Choice): Choice {
    if (a === b) return a;
    return getOrCreate(this.intersections, `${a.id} ${b.id}`, () => {
      const inB = new Set(b.all);
      const shared = a.all.filter((offer) => inB.has(offer));
      return this.choice(a.family, shared);
    });
  }

  /** The offers in `choices` that one more pod may also run on. Without `choices`, all that this pod may run on. */
  narrow(choices: readonly Choice[] | undefined, profile: Profile): Choice[] {
    const own = this.choicesOf(profile);
    return (
      choices?.flatMap((one) =>
        own.filter(({ family }) => family === one.family).map((other) => this.intersect(one, other)),
      ) ?? own
    );
  }

  /** Why no shape could run a pod, even alone. */
  whyNone({ profile, need }: Item): string | undefined {
    const choices = this.choicesOf(profile);
    if (choices.some(({ best }) => cheapestFor(need, best))) return undefined;
    const admitting = this.admitting(profile.filter);
    const clash = admitting
      .filter(({ best }) => cheapestFor(need, best))
      .map(({ family }) => clashOf(profile, family))[0];
    if (clash) return clash;
    if (admitting.length > 0) {
      const beside = admitting.some(({ family }) => family.daemons.length > 0)
        ? ', beside its DaemonSets'
        : '';
      return `No shape that it may run on has room for its ${describe(need)}${beside}.`;
    }
    const refusals = new Set(this.offers.map(({ host }) => profile.filter.refusal(host)));
    return `No shape suits it, because of ${[...refusals].slice(0, 3).join(', or ')}.`;
  }

  private admitting(filter: NodeFilter): Choice[] {
    return getOrCreate(this.byFilter, filter, () => {
      const byFamily = Map.groupBy(
        this.offers.filter(({ host }) => filter.admits(host)),
        ({ family }) => family,
      );
      return [...byFamily].map(([family, offers]) => this.choice(family, offers));
    });
  }

  private choice(family: Family, all: Offer[]): Choice {
    return getOrCreate(this.choices, all.map(({ id }) => id).join(), () => ({
      id: this.choices.size,
      family,
      all,
      best: undominated(all),
    }));
  }
}

function clashOf({ avoid }: Profile, { daemons }: Pick<Family, 'daemons'>): string | undefined {
  for (const counter of avoid) {
    const daemon = daemons.find(({ profile }) => profile.counts.includes(counter));
    if (daemon && counter.perHost)
      return `On every node that suits it, it clashes with DaemonSet ${daemon.name} on ${counter.what}.`;
  }
  return undefined;
}
