import { keysOf, namespaceOf, type Pod, type PodSpec } from '@ebbtide/pods';
import type { ContainerPort } from 'kubernetes-types/core/v1';
import { getOrCreate } from '../collections';
import { constraintsOf, type Constraints } from './constraints';
import { HOSTNAME, NodeFilter, type Host, type VolumeAffinity } from './node-filter';
import { selectorOf, type PodCounters, type PodCounter } from './counters';

export interface Spread {
  counter: PodCounter;
  maxSkew: number;
  minDomains: number;
}

/** What a pod's own spec says about where it may run. */
export interface Rules {
  id: number;
  namespace: string;
  filter: NodeFilter;
  /** The counters that include this pod whatever its labels: its host ports and its own anti-affinity terms. */
  countedIn: PodCounter[];
  /** Anti-affinity and host ports: each of these counters must be 0 in the node's domain. */
  avoid: PodCounter[];
  /** Pod affinity: each of these counters must be above 0 in the node's domain. */
  requires: PodCounter[];
  spread: Spread[];
}

const ANY_ADDRESS = '0.0.0.0';

/** Parses each distinct set of scheduling constraints once. */
export class RulesCache {
  private readonly rules = new Map<string, Rules>();
  private readonly filters = new Map<string, NodeFilter>();

  constructor(private readonly counters: PodCounters) {}

  /** Whether any pod's rules mention a node label. */
  mentions(label: string): boolean {
    return this.rules.keys().some((signature) => signature.includes(label));
  }

  of(pod: Pod, spec: PodSpec, volumes: readonly VolumeAffinity[]): Rules {
    const { nodeSelector, affinity, tolerations, topologySpreadConstraints } = spec;
    const ports = hostPortsOf(spec);
    const constraints = [nodeSelector, affinity, tolerations, topologySpreadConstraints];
    let signature = JSON.stringify([pod.metadata?.namespace, constraints, ports, volumes]);
    // With matchLabelKeys or mismatchLabelKeys, the rules also depend on the pod's own labels.
    if (signature.includes('atchLabelKeys')) signature += JSON.stringify(pod.metadata?.labels);
    return getOrCreate(this.rules, signature, () => this.read(pod, constraintsOf(spec), ports, volumes));
  }

  private read(
    pod: Pod,
    spec: Constraints,
    ports: ContainerPort[],
    volumes: readonly VolumeAffinity[],
  ): Rules {
    const { counters } = this;
    const [namespace, own] = [namespaceOf(pod), pod.metadata?.labels ?? {}];
    const { nodeAffinity, podAffinity, podAntiAffinity } = spec.affinity ?? {};
    const filterKey = JSON.stringify([spec.nodeSelector, nodeAffinity, spec.tolerations, volumes]);
    const filter = getOrCreate(this.filters, filterKey, () => new NodeFilter(spec, volumes));
    const id = this.rules.size;
    const rules: Rules = { id, namespace, filter, countedIn: [], avoid: [], requires: [], spread: [] };

    for (const { hostPort = 0, protocol, hostIP } of ports) {
      const on = (address: string): PodCounter =>
        counters.named(`port ${protocol || 'TCP'} ${hostPort} ${address}`, HOSTNAME, `host port ${hostPort}`);
      const address = hostIP || ANY_ADDRESS;
      rules.countedIn.push(on('some'), on(address));
      rules.avoid.push(...(address === ANY_ADDRESS ? [on('some')] : [on(ANY_ADDRESS), on(address)]));
    }

    for (const term of podAntiAffinity?.requiredDuringSchedulingIgnoredDuringExecution ?? []) {
      const { topologyKey } = term;
      const selectors = [selectorOf(term, namespace, own)];
      const what = `pod anti-affinity over ${topologyKey}`;
      const owners = counters.named(`owners ${JSON.stringify(selectors)}`, topologyKey, what);
      rules.countedIn.push(owners);
      rules.avoid.push(counters.matching(selectors, 'anti', { topologyKey, what }, owners));
    }

    // As in kube-scheduler, another pod satisfies a pod affinity term only if it matches all the terms' selectors.
    const wanted = podAffinity?.requiredDuringSchedulingIgnoredDuringExecution ?? [];
    const selectors = wanted.map((term) => selectorOf(term, namespace, own));
    for (const { topologyKey } of wanted)
      rules.requires.push(
        counters.matching(selectors, 'with', { topologyKey, what: `pod affinity over ${topologyKey}` }),
      );

    const required = (spec.topologySpreadConstraints ?? []).filter(
      ({ whenUnsatisfiable }) => whenUnsatisfiable !== 'ScheduleAnyway',
    );
    const keys = required.map(({ topologyKey }) => topologyKey);
    for (const constraint of required) {
      const { topologyKey, maxSkew, minDomains = 1, nodeAffinityPolicy, nodeTaintsPolicy } = constraint;
      const variant = JSON.stringify(['spread', keys, nodeAffinityPolicy, nodeTaintsPolicy, filterKey]);
      const eligible = (host: Host): boolean =>
        keys.every((key) => host.labels[key] !== undefined) &&
        (nodeAffinityPolicy === 'Ignore' || !filter.unselected(host)) &&
        (nodeTaintsPolicy !== 'Honor' || !filter.untolerated(host));
      const rule = { topologyKey, what: `topology spread over ${topologyKey}`, eligible };
      const selector = selectorOf(constraint, namespace, own);
      // Unlike in an affinity, an empty selector counts no pod.
      if (keysOf(selector.labels).length === 0) selector.labels = undefined;
      rules.spread.push({
        counter: counters.matching([selector], variant, rule),
        maxSkew,
        minDomains,
      });
    }
    return rules;
  }
}

function hostPortsOf({ containers, initContainers, hostNetwork }: PodSpec): ContainerPort[] {
  const found: ContainerPort[] = [];
  const lasting = initContainers
    ? [...containers, ...initContainers.filter(({ restartPolicy }) => restartPolicy === 'Always')]
    : containers;
  for (const { ports } of lasting) {
    if (!ports) continue;
    for (const port of ports) {
      const hostPort = port.hostPort || (hostNetwork ? port.containerPort : 0);
      if (hostPort) found.push({ ...port, hostPort });
    }
  }
  return found;
}
