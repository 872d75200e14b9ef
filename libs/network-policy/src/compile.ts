import { selects } from '@ebbtide/pods';
import type { Work } from '@ebbtide/time-slices';
import type { Pod } from 'kubernetes-types/core/v1';
import type { NetworkPolicy } from 'kubernetes-types/networking/v1';
import {
  FilterBuilder,
  MAX_NODE_ENTRIES,
  TooComplexError,
  type AddressSet,
  type Permission,
} from './filters';
import type { Direction, Filter, NodeRules } from './node-rules';
import { PermissionResolver, type NamespaceLabels } from './permissions';
import { clusterDnsOf, selectableOf, type RentedNode, type Selectable } from './pods';

export interface PolicyInputs {
  /** As the API server stores them, with their defaults. */
  policies: readonly NetworkPolicy[];
  /** Only those for which `isOnPodNetwork` holds. */
  pods: readonly Pod[];
  namespaces: NamespaceLabels;
  nodes: readonly RentedNode[];
}

type PodFilters = [uid: string, direction: Direction, filter: Filter<AddressSet> | undefined][];

const POLICY_TYPES = { ingress: 'Ingress', egress: 'Egress' } as const;

/** Compiles each node's rules, by node name. A pod that is left out of its node's rules gets no address. */
export function* compilePolicies(inputs: PolicyInputs): Work<Map<string, NodeRules>> {
  const { policies, namespaces, nodes } = inputs;
  const nodesByName = new Map(nodes.map((node) => [node.name, node]));
  const pods = inputs.pods.flatMap((pod) => {
    const node = nodesByName.get(pod.spec?.nodeName ?? '');
    const isKnown = node && namespaces.has(pod.metadata?.namespace ?? '');
    return isKnown ? { ...selectableOf(pod, node), uid: pod.metadata?.uid ?? '', node } : [];
  });
  yield;
  const builder = new FilterBuilder();
  const resolver = new PermissionResolver([...pods, clusterDnsOf(nodes[0]?.network)], namespaces, builder);
  const policiesByNamespace = Map.groupBy(policies, ({ metadata }) => metadata?.namespace);
  const filters = new Map<string, Filter<AddressSet>>();

  /** Undefined if no policy isolates the pod. Pods that the same policies select share a filter. */
  function* filterOf(pod: Selectable, direction: Direction): Work<Filter<AddressSet> | undefined> {
    const selecting = (policiesByNamespace.get(pod.namespace) ?? []).filter(
      ({ spec }) =>
        spec?.policyTypes?.includes(POLICY_TYPES[direction]) && selects(spec.podSelector ?? {}, pod.labels),
    );
    if (selecting.length === 0) return undefined;
    const names = selecting.map(({ metadata }) => metadata?.name);
    const key = JSON.stringify([direction, pod.namespace, names, direction === 'ingress' && pod.namedPorts]);
    if (!filters.has(key)) {
      const permissions: Permission[][] = [];
      for (const policy of selecting) permissions.push(yield* resolver.permissionsOf(policy, direction, pod));
      filters.set(key, yield* builder.filterOf(permissions.flat()));
    }
    return filters.get(key);
  }

  const hasPolicies = policies.length > 0;
  const rentals = Object.fromEntries(hasPolicies ? nodes.map(({ slot, rental }) => [slot, rental]) : []);
  const podsByNode = Map.groupBy(pods, ({ node }) => node);
  const rules = new Map<string, NodeRules>();
  for (const node of nodes) {
    const own: PodFilters = [];
    for (const pod of podsByNode.get(node) ?? []) {
      for (const direction of ['ingress', 'egress'] as const)
        own.push([pod.uid, direction, yield* filterOf(pod, direction)]);
      yield;
    }
    const nodeRules = { hasPolicies, rentals, ...indexed(own) };
    const lists = [...nodeRules.addressSets, ...nodeRules.filters.map(({ ports }) => ports)];
    const entries = lists.reduce((sum, { length }) => sum + length, 0);
    if (entries > MAX_NODE_ENTRIES)
      throw new TooComplexError(
        `The NetworkPolicies of the pods on ${node.name} compile to more than ${MAX_NODE_ENTRIES} address and port ranges.`,
      );
    builder.count(entries);
    rules.set(node.name, nodeRules);
  }
  return rules;
}

/** Lists each filter and address set once, and only those that the node's own pods use. */
function indexed(podFilters: PodFilters): Pick<NodeRules, 'pods' | 'filters' | 'addressSets'> {
  const filters = new Map<Filter<AddressSet>, number>();
  const sets = new Map<AddressSet, number>();
  const indexIn = <T>(indexes: Map<T, number>, item: T): number => {
    const index = indexes.get(item) ?? indexes.size;
    indexes.set(item, index);
    return index;
  };
  const pods: NodeRules['pods'] = {};
  for (const [uid, direction, filter] of podFilters)
    pods[uid] = { ...pods[uid], ...(filter && { [direction]: indexIn(filters, filter) }) };
  return {
    pods,
    filters: [...filters.keys()].map(({ anyPort, ports }) => ({
      ...(anyPort && { anyPort: indexIn(sets, anyPort) }),
      ports: ports.map((entry) => ({ ...entry, peers: indexIn(sets, entry.peers) })),
    })),
    addressSets: [...sets.keys()].map(({ ranges }) => ranges),
  };
}
