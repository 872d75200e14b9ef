import { keysOf, namespaceOf } from '@ebbtide/pods';
import type { ContainerPort, Pod, PodSpec, TopologySpreadConstraint } from 'kubernetes-types/core/v1';
import { ensure } from '../ensure';
import { constraintsOf, type Constraints } from './conform';
import { HOSTNAME, NodeFilter, type Host, type VolumeReach } from './node-filter';
import { selectorOf, type Tallies, type Tally } from './tallies';

export interface Spread {
  tally: Tally;
  maxSkew: number;
  minDomains: number;
}

/** What a pod's own spec says about where it may run. */
export interface Rules {
  id: number;
  namespace: string;
  filter: NodeFilter;
  /** It is counted in these, whatever its labels. */
  marks: Tally[];
  /** Each must be 0 in the node's domain. */
  avoid: Tally[];
  /** None may be. */
  seek: Tally[];
  spread: Spread[];
}

const ANY_ADDRESS = '0.0.0.0';

/** Reads each distinct set of rules once. */
export class RuleBook {
  private readonly rules = new Map<string, Rules>();
  private readonly filters = new Map<string, NodeFilter>();

  constructor(private readonly tallies: Tallies) {}

  /** Whether any pod's rules mention a node label. */
  mentions(label: string): boolean {
    return this.rules.keys().some((signature) => signature.includes(label));
  }

  of(pod: Pod, spec: PodSpec, volumes: readonly VolumeReach[]): Rules {
    const { nodeSelector, affinity, tolerations, topologySpreadConstraints } = spec;
    const ports = hostPortsOf(spec);
    let signature = JSON.stringify([
      pod.metadata?.namespace,
      nodeSelector,
      affinity,
      tolerations,
      topologySpreadConstraints,
      ports,
      volumes,
    ]);
    if (signature.includes('atchLabelKeys')) signature += JSON.stringify(pod.metadata?.labels);
    return ensure(this.rules, signature, () => this.read(pod, constraintsOf(spec), ports, volumes));
  }

  private read(pod: Pod, spec: Constraints, ports: ContainerPort[], volumes: readonly VolumeReach[]): Rules {
    const { tallies } = this;
    const [namespace, own] = [namespaceOf(pod), pod.metadata?.labels ?? {}];
    const { nodeAffinity, podAffinity, podAntiAffinity } = spec.affinity ?? {};
    const filterKey = JSON.stringify([spec.nodeSelector, nodeAffinity, spec.tolerations, volumes]);
    const filter = ensure(this.filters, filterKey, () => new NodeFilter(spec, volumes));
    const rules: Rules = {
      id: this.rules.size,
      namespace,
      filter,
      marks: [],
      avoid: [],
      seek: [],
      spread: [],
    };

    for (const { hostPort, protocol, hostIP } of ports) {
      const on = (address: string): Tally =>
        tallies.named(
          `port ${protocol || 'TCP'} ${hostPort ?? 0} ${address}`,
          HOSTNAME,
          `host port ${hostPort ?? 0}`,
        );
      const address = hostIP || ANY_ADDRESS;
      rules.marks.push(on('some'), on(address));
      rules.avoid.push(...(address === ANY_ADDRESS ? [on('some')] : [on(ANY_ADDRESS), on(address)]));
    }

    for (const term of podAntiAffinity?.requiredDuringSchedulingIgnoredDuringExecution ?? []) {
      const { topologyKey } = term;
      const selectors = [selectorOf(term, namespace, own)];
      const what = `pod anti-affinity over ${topologyKey}`;
      const owners = tallies.named(`owners ${JSON.stringify(selectors)}`, topologyKey, what);
      rules.marks.push(owners);
      rules.avoid.push(tallies.matching(selectors, 'anti', { topologyKey, what }, owners));
    }

    // Only a pod that matches all the terms counts for any.
    const wanted = podAffinity?.requiredDuringSchedulingIgnoredDuringExecution ?? [];
    const selectors = wanted.map((term) => selectorOf(term, namespace, own));
    for (const { topologyKey } of wanted)
      rules.seek.push(
        tallies.matching(selectors, 'with', { topologyKey, what: `pod affinity over ${topologyKey}` }),
      );

    const required = (spec.topologySpreadConstraints ?? []).filter(
      ({ whenUnsatisfiable }) => whenUnsatisfiable !== 'ScheduleAnyway',
    );
    const keys = required.map(({ topologyKey }) => topologyKey);
    for (const constraint of required) {
      const { topologyKey, maxSkew, minDomains = 1, nodeAffinityPolicy, nodeTaintsPolicy } = constraint;
      const variant = JSON.stringify(['spread', keys, nodeAffinityPolicy, nodeTaintsPolicy, filterKey]);
      const rule = {
        topologyKey,
        what: `topology spread over ${topologyKey}`,
        eligible: eligibility(constraint, keys, filter),
      };
      const selector = selectorOf(constraint, namespace, own);
      // Unlike in an affinity, an empty selector counts no pod.
      if (keysOf(selector.labels).length === 0) selector.labels = undefined;
      rules.spread.push({
        tally: tallies.matching([selector], variant, rule),
        maxSkew,
        minDomains,
      });
    }
    return rules;
  }
}

function eligibility(
  { nodeAffinityPolicy, nodeTaintsPolicy }: TopologySpreadConstraint,
  keys: string[],
  filter: NodeFilter,
): (host: Host) => boolean {
  return (host) =>
    keys.every((key) => host.labels[key] !== undefined) &&
    (nodeAffinityPolicy === 'Ignore' || !filter.unselected(host)) &&
    (nodeTaintsPolicy !== 'Honor' || !filter.untolerated(host));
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
