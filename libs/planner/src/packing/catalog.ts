import { allocatable, DURABLE, LABELS, shapeLabels, type Shape } from '@ebbtide/sdk';
import { ensure } from '../ensure';
import type { Item, Profile, Reading } from '../pods/items';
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
  /** Set where some pod's rules depend on it. */
  zone: string | undefined;
  price: number;
  host: Host;
  /** What its DaemonSets leave. */
  room: Resources;
  family: Family;
}

/** Offers that no rule between pods tells apart, so that a planned node can change from one to another. */
export interface Family {
  /** Its values of the topologies that rules name. */
  site: string;
  daemons: Item[];
}

/** Some offers of one family. */
export interface Choice {
  id: number;
  family: Family;
  all: Offer[];
  /** Cheapest first, without those that a cheaper one contains. */
  best: Offer[];
}

const UNNAMED = '(new)';

export function hostOf(
  name: string,
  shape: Shape,
  zone: string | undefined,
  commonLabels: Record<string, string>,
): Host {
  return {
    name,
    labels: {
      ...commonLabels,
      ...(zone && { [LABELS.zone]: zone }),
      ...shapeLabels(shape),
      [HOSTNAME]: name,
    },
    taints: shape.taints ?? [],
  };
}

/** Of two that want one host port, only the first runs. */
export function daemonsOn(host: Host, daemons: readonly Item[]): Item[] {
  const running: Item[] = [];
  for (const daemon of daemons)
    if (daemon.profile.filter.admits(host) && !clashOf(daemon.profile, { daemons: running }))
      running.push(daemon);
  return running;
}

export function capacityOf(shape: Shape): Resources {
  const { cpu, memory, pods, storage } = allocatable(shape);
  return {
    cpu,
    memory,
    pods,
    storage,
    volumes: DURABLE.perNode,
    other: readResources(shape.resources).other,
  };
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
  private readonly choices = new Map<string, Choice>();
  private readonly meetings = new Map<string, Choice>();
  private readonly byFilter = new Map<NodeFilter, Choice[]>();
  private readonly byProfile = new Map<Profile, Choice[]>();

  constructor(
    { shapes, zones = [], commonLabels }: ClusterState,
    { tallies, rules }: Reading,
    daemons: readonly Item[],
  ) {
    const keys = [
      ...new Set(tallies.filter(({ perHost }) => !perHost).map(({ topologyKey }) => topologyKey)),
    ];
    const families = new Map<string, Family>();
    const byZone = zones.length > 0 && rules.mentions(LABELS.zone);
    for (const shape of shapes) {
      for (const zone of byZone && !shape.labels?.[LABELS.zone] ? zones : [undefined]) {
        const host = hostOf(UNNAMED, shape, zone, commonLabels);
        const own = daemonsOn(host, daemons);
        const site = JSON.stringify(keys.map((key) => host.labels[key]));
        const family = ensure(families, `${site} ${own.map(({ name }) => name).join()}`, () => ({
          site,
          daemons: own,
        }));
        this.offers.push({
          id: this.offers.length,
          shape,
          zone,
          price: shape.pricePerHour,
          host,
          room: minus(capacityOf(shape), totalOf(own)),
          family,
        });
      }
    }
    this.scale = this.offers.map(({ room }) => room).reduce(larger, NOTHING);
  }

  /** One for each family that it may run on. */
  choicesOf(profile: Profile): Choice[] {
    return ensure(this.byProfile, profile, () =>
      this.admitting(profile.filter).filter(({ family }) => !clashOf(profile, family)),
    );
  }

  /** The offers that are in both. */
  meet(a: Choice, b: Choice): Choice {
    if (a === b) return a;
    return ensure(this.meetings, `${a.id} ${b.id}`, () => {
      const inB = new Set(b.all);
      return this.choice(
        a.family,
        a.all.filter((offer) => inB.has(offer)),
      );
    });
  }

  /** What is left of some pods' choices once another pod is to share their node. With no pods, all of its own. */
  narrow(choices: readonly Choice[] | undefined, profile: Profile): Choice[] {
    const own = this.choicesOf(profile);
    return (
      choices?.flatMap((one) =>
        own.filter(({ family }) => family === one.family).map((other) => this.meet(one, other)),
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
    return ensure(this.byFilter, filter, () => {
      const byFamily = Map.groupBy(
        this.offers.filter(({ host }) => filter.admits(host)),
        ({ family }) => family,
      );
      return [...byFamily].map(([family, offers]) => this.choice(family, offers));
    });
  }

  private choice(family: Family, all: Offer[]): Choice {
    return ensure(this.choices, all.map(({ id }) => id).join(), () => ({
      id: this.choices.size,
      family,
      all,
      best: undominated(all),
    }));
  }
}

function clashOf({ avoid }: Profile, { daemons }: Pick<Family, 'daemons'>): string | undefined {
  for (const tally of avoid) {
    const daemon = daemons.find(({ profile }) => profile.counts.includes(tally));
    if (daemon && tally.perHost)
      return `On every node that suits it, it clashes with DaemonSet ${daemon.name} on ${tally.what}.`;
  }
  return undefined;
}
