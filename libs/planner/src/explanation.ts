import { nameOf, type Pod } from '@ebbtide/pods';
import { ANNOTATIONS, type Explanation } from '@ebbtide/sdk';
import type { PodIndex } from './pod-index';
import type { Consolidation } from './consolidation';
import { dueNodes } from './due-nodes';
import type { Placement } from './placement';
import { OUTDATED, type Release, type Replacements } from './replacement';
import { priceOf, type ClusterState, type ExistingNode } from './state';

/** Namespaces and names under which programs that only wait for work are usually installed. */
const LIKELY_ADD_ON =
  /(^|[/-])(cert-manager|external-secrets|external-dns|sealed-secrets|metrics-server|kube-state-metrics|ingress-nginx|kyverno|keda|reloader|argocd|operator|controller-manager)([/-]|$)|^(kube|flux|[\w-]+)-system\//;

export interface Decisions {
  state: ClusterState;
  podIndex: PodIndex;
  placement: Placement;
  replacements: Replacements;
  consolidation: Consolidation;
  release: Release[];
  /** By name of an idle node: when it will be released. */
  idleUntil: ReadonlyMap<string, number>;
}

/** Why each pod waits and each node stays, and what comes next. */
export function explain(decisions: Decisions): Explanation {
  const { state, podIndex, placement } = decisions;
  const waiting = new Set(podIndex.waiting.map(nameOf));
  const assigned = state.nodes.flatMap((node) =>
    (placement.assigned.get(node.name) ?? [])
      .filter(({ provisioning }) => !provisioning)
      .map(({ name }) => ({ pod: name, ...explainRoomOn(node) })),
  );
  const renting = placement.rent.flatMap(({ shape, pods }) =>
    pods.map((pod) => ({
      pod,
      cause: 'Renting' as const,
      reason: 'No node has room for it.',
      next: `A ${shape} node is being rented.`,
    })),
  );
  const limited = new Set(placement.limited?.pods);
  const pinned = limited.size > 0 ? whyPinnedNodeCounts(state, podIndex) : '';
  const stuck = [...placement.unplaced, ...podIndex.blocked].map((each) =>
    limited.has(each.pod)
      ? {
          ...each,
          cause: 'Limited' as const,
          reason: `${each.reason} ${pinned}`.trim(),
          next: 'It will run once there is room, or the limit is raised.',
        }
      : { ...each, cause: 'NoNodeHelps' as const, next: 'Nothing is rented for it until that changes.' },
  );
  const { maxNodes, maxPricePerHour } = state;
  return {
    pods: [...stuck, ...[...assigned, ...renting].filter(({ pod }) => waiting.has(pod))].map((each) => {
      const note = placement.notes.get(each.pod);
      return note ? { ...each, reason: `${each.reason} ${note}` } : each;
    }),
    nodes: state.nodes.map((node) => ({
      node: node.name,
      shape: node.shape.name,
      ...explainNode(node, decisions),
    })),
    limits: { nodes: state.nodes.length, maxNodes, pricePerHour: priceOf(state.nodes), maxPricePerHour },
  };
}

function explainRoomOn({ name, state }: ExistingNode): Omit<Explanation['pods'][number], 'pod'> {
  if (state === 'ready')
    return { cause: 'HasRoom', reason: `It has room on ${name}.`, next: 'The scheduler will bind it.' };
  const reason = `It has room on ${name}, which is not Ready yet.`;
  return { cause: 'NodeComing', reason, next: 'It will be bound once that node is Ready.' };
}

/** Explains that a cordoned node counts against a limit because one of its pods may not be moved, if one does. */
function whyPinnedNodeCounts({ nodes }: ClusterState, podIndex: PodIndex): string {
  const due = dueNodes(nodes, podIndex);
  const { name = '', expiry } = nodes.find((node) => due.get(node.name)?.pin) ?? {};
  const pin = due.get(name)?.pin;
  if (!pin) return '';
  const deadline = expiry ? `, or until ${new Date(expiry.deadline).toISOString()}` : '';
  return `Node ${name} counts against that limit, but is due for replacement and takes no new pod. It stays until its pods can go${deadline}. ${pin}`;
}

function explainNode(
  node: ExistingNode,
  decisions: Decisions,
): Omit<Explanation['nodes'][number], 'node' | 'shape'> {
  const { state, podIndex, placement, replacements, consolidation, release, idleUntil } = decisions;
  const { name } = node;
  const when = (next: string, at = Infinity): { next?: string; at?: string } =>
    at < Infinity ? { next, at: timeOf(at) } : {};
  const cordon = node.node?.spec?.unschedulable && 'It is cordoned, so it gets no new pod.';
  if (node.state === 'draining')
    return { reason: 'It is being drained.', next: 'The node will be released once its pods have gone.' };
  const order = release.find((each) => each.node === name);
  if (order) return { reason: order.reason, next: 'The node is being released.' };
  const until = idleUntil.get(name);
  if (until !== undefined)
    return {
      reason: sentences([
        cordon,
        node.kept && node.kept.until >= until
          ? `It is idle, but its last drain failed. ${node.kept.reason}`
          : "It is idle, and is kept for the cluster's --hold time.",
      ]),
      ...when('The node will be released.', until),
      releaseAt: timeOf(until),
    };

  const demandPods = podIndex.demandPods.get(name) ?? [];
  const incoming = placement.assigned.get(name) ?? [];
  const spare = new Set(podIndex.spare);
  const forPods = incoming.filter(({ pod }) => !spare.has(pod)).map(({ pod }) => pod);
  const verdict = consolidation.verdicts.get(name);
  const operators =
    demandPods.length > 0 &&
    demandPods.every((pod) => podIndex.roles.isMarked(pod)) &&
    state.unreconciled?.[0];
  const reasons = [
    node.state === 'launching' && 'It is not Ready yet.',
    cordon,
    demandPods.length > 0 && `It runs ${listOf(demandPods)}.`,
    forPods.length > 0 && `It has room for ${listOf(forPods)}.`,
    forPods.length < incoming.length && 'It holds spare capacity.',
    operators &&
      `${operators} waits for its operator, or for another pod that is annotated ${ANNOTATIONS.notDemand}.`,
    node.outdated && OUTDATED,
    replacements.notes.get(name) ?? replacements.obstacles.get(name) ?? verdict?.reason ?? node.kept?.reason,
  ];
  const suggests =
    demandPods.length > 0 && !operators && demandPods.every((pod) => LIKELY_ADD_ON.test(nameOf(pod)));
  const replaceAt = replacements.dueAt.get(name) ?? Infinity;
  return {
    reason: sentences(reasons),
    replaceAt: node.outdated ? undefined : timeOf(replaceAt),
    ...(node.outdated
      ? {
          next: replacements.obstacles.has(name)
            ? 'The node will be replaced once its pods can move, or before its contract ends.'
            : 'The node will be replaced. Outdated nodes are replaced one at a time.',
        }
      : (verdict?.at ?? Infinity) < replaceAt
        ? when('The scaler will look for a cheaper place for its pods.', verdict?.at)
        : when('The node will be replaced before its contract ends.', replaceAt)),
    hint: suggests
      ? `Its only pods look like idle operators or add-ons. Annotate their workload or namespace with ${ANNOTATIONS.notDemand}=true so that the node can be released.`
      : undefined,
  };
}

function timeOf(at: number): string | undefined {
  return at < Infinity ? new Date(at).toISOString() : undefined;
}

function sentences(parts: readonly (string | false | undefined)[]): string {
  return parts.filter(Boolean).join(' ');
}

function listOf(pods: readonly Pod[]): string {
  const names = pods.slice(0, 3).map(nameOf).join(', ');
  return pods.length > 3 ? `${names} and ${pods.length - 3} more` : names;
}
