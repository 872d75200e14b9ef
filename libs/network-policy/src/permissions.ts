import { selects } from '@ebbtide/pods';
import type { Work } from '@ebbtide/time-slices';
import type { NetworkPolicy, NetworkPolicyPeer, NetworkPolicyPort } from 'kubernetes-types/networking/v1';
import type { AddressSet, FilterBuilder, Permission } from './filters';
import type { Direction, Protocol } from './node-rules';
import type { Selectable } from './pods';
import { EVERY_ADDRESS, includes, numberOf, rangesOfBlock, type Range } from './ranges';

export type NamespaceLabels = ReadonlyMap<string, Record<string, string> | undefined>;

/** Turns the rules of policies into addresses and port numbers. */
export class PermissionResolver {
  private readonly podsByNamespace: Map<string, Selectable[]>;
  private readonly peerSets = new Map<string, AddressSet>();

  constructor(
    private readonly pods: readonly Selectable[],
    private readonly namespaces: NamespaceLabels,
    private readonly builder: FilterBuilder,
  ) {
    this.podsByNamespace = Map.groupBy(pods, ({ namespace }) => namespace);
  }

  /** What a policy allows a pod that it selects. */
  *permissionsOf(policy: NetworkPolicy, direction: Direction, pod: Selectable): Work<Permission[]> {
    const { ingress = [], egress = [] } = policy.spec ?? {};
    const rules =
      direction === 'ingress'
        ? ingress.map(({ from, ports }) => ({ others: from, ports }))
        : egress.map(({ to, ports }) => ({ others: to, ports }));
    const permissions: Permission[] = [];
    for (const { others = [], ports = [] } of rules) {
      const sets: AddressSet[] = others.length === 0 ? [this.builder.setOf(EVERY_ADDRESS)] : [];
      for (const peer of others) sets.push(yield* this.addressesOf(peer, pod.namespace));
      const peers = this.builder.unionOf(sets);
      this.builder.count(ports.length);
      if (ports.length === 0) permissions.push({ peers });
      for (const entry of ports) {
        const { port, endPort } = entry;
        if (typeof port !== 'string')
          permissions.push(permission(peers, entry, port ?? 0, endPort ?? port ?? 65_535));
        else if (direction === 'ingress')
          permissions.push(...numbersOf(entry, pod).map((number) => permission(peers, entry, number)));
        else permissions.push(...(yield* this.toNamedPort(peers, entry)));
      }
    }
    return permissions;
  }

  /** Resolves a named egress port, which each destination pod may map to a different number. */
  private *toNamedPort(peers: AddressSet, entry: NetworkPolicyPort): Work<Permission[]> {
    const targets = this.pods.flatMap((pod) =>
      pod.address && includes(peers.ranges, numberOf(pod.address))
        ? numbersOf(entry, pod).map((number) => ({ number, pod }))
        : [],
    );
    yield;
    return [...Map.groupBy(targets, ({ number }) => number)].map(([number, group]) =>
      permission(this.builder.setOf(group.flatMap(({ pod }) => rangesOf(pod))), entry, number),
    );
  }

  private *addressesOf(peer: NetworkPolicyPeer, ownNamespace: string): Work<AddressSet> {
    const { ipBlock, namespaceSelector, podSelector = {} } = peer;
    const key = JSON.stringify([peer, ipBlock || namespaceSelector ? '' : ownNamespace]);
    const known = this.peerSets.get(key);
    if (known) return known;
    const ranges = ipBlock
      ? rangesOfBlock(ipBlock.cidr, ipBlock.except)
      : [...this.podsByNamespace]
          .filter(([name]) =>
            namespaceSelector ? selects(namespaceSelector, this.namespaces.get(name)) : name === ownNamespace,
          )
          .flatMap(([, pods]) => pods.filter(({ labels }) => selects(podSelector, labels)).flatMap(rangesOf));
    const set = this.builder.setOf(ranges);
    this.peerSets.set(key, set);
    yield;
    return set;
  }
}

function permission(
  peers: AddressSet,
  { protocol = 'TCP' }: NetworkPolicyPort,
  first: number,
  last = first,
): Permission {
  return { peers, ports: { protocol: protocol.toLowerCase() as Protocol, first, last } };
}

function numbersOf({ port, protocol = 'TCP' }: NetworkPolicyPort, { namedPorts }: Selectable): number[] {
  return namedPorts
    .filter((each) => each.name === port && (each.protocol ?? 'TCP') === protocol)
    .map(({ containerPort }) => containerPort);
}

function rangesOf({ address }: Selectable): Range[] {
  return address ? [[numberOf(address), numberOf(address)]] : [];
}
