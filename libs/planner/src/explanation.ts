import { nameOf } from '@ebbtide/pods';
import { ANNOTATIONS, type Explanation } from '@ebbtide/sdk';
import type { Pod } from 'kubernetes-types/core/v1';
import type { Census } from './census';
import type { Consolidation } from './consolidation';
import { dueNodes } from './due';
import type { Placement } from './placement';
import { OUTDATED, type Release, type Renewal } from './renewal';
import { priceOf, type ClusterState, type HeldNode } from './state';

/** Namespaces and names under which programs that only wait for work are usually installed. */
const LIKELY_HELPER =
  /(^|[/-])(cert-manager|external-secrets|external-dns|sealed-secrets|metrics-server|kube-state-metrics|ingress-nginx|kyverno|keda|reloader|argocd|operator|controller-manager)([/-]|$)|^(kube|flux|[\w-]+)-system\//;

export interface Decisions {
  state: ClusterState;
  census: Census;
  placement: Placement;
  renewal: Renewal;
  consolidation: Consolidation;
  release: Release[];
  /** By node that holds no work: when it is given back. */
  idleUntil: ReadonlyMap<string, number>;
}

/** Why each pod waits and each node stays, and what comes next. */
export function explain(decisions: Decisions): Explanation {
  const { state, census, placement } = decisions;
  const waiting = new Set(census.waiting.map(nameOf));
  const seated = state.nodes.flatMap((node) =>
    (placement.seated.get(node.name) ?? [])
      .filter(({ provisioning }) => !provisioning)
      .map(({ name }) =>
        node.state === 'ready'
          ? {
              pod: name,
              cause: 'HasRoom' as const,
              reason: `It has room on ${node.name}.`,
              next: 'The scheduler binds it.',
            }
          : {
              pod: name,
              cause: 'NodeComing' as const,
              reason: `It has room on ${node.name}, which is not Ready yet.`,
              next: 'It is bound once that node is Ready.',
            },
      ),
  );
  const renting = placement.rent.flatMap(({ shape, pods }) =>
    pods.map((pod) => ({
      pod,
      cause: 'Renting' as const,
      reason: 'No node has room for it.',
      next: `A ${shape} node is rented.`,
    })),
  );
  const limited = new Set(placement.limited?.pods);
  const pinned = limited.size > 0 ? whyPinnedNodeCounts(state, census) : '';
  const stuck = [...placement.unplaced, ...census.aside].map((each) =>
    limited.has(each.pod)
      ? {
          ...each,
          cause: 'Limited' as const,
          reason: `${each.reason} ${pinned}`.trim(),
          next: 'It runs once there is room, or the limit is raised.',
        }
      : { ...each, cause: 'NoNodeHelps' as const, next: 'Nothing is rented for it until that changes.' },
  );
  const { maxNodes, maxPricePerHour } = state;
  return {
    pods: [...stuck, ...[...seated, ...renting].filter(({ pod }) => waiting.has(pod))].map((each) => {
      const note = placement.notes.get(each.pod);
      return note ? { ...each, reason: `${each.reason} ${note}` } : each;
    }),
    nodes: state.nodes.map((node) => ({
      node: node.name,
      shape: node.shape.name,
      ...ofNode(node, decisions),
    })),
    limits: { nodes: state.nodes.length, maxNodes, pricePerHour: priceOf(state.nodes), maxPricePerHour },
  };
}

/** Names a cordoned node that uses up a limit because of a pod that may not be moved, if there is one. */
function whyPinnedNodeCounts({ nodes }: ClusterState, census: Census): string {
  const due = dueNodes(nodes, census);
  const { name = '', expiry } = nodes.find((node) => due.get(node.name)?.pin) ?? {};
  const pin = due.get(name)?.pin;
  if (!pin) return '';
  const deadline = expiry ? `, or until ${new Date(expiry.deadline).toISOString()}` : '';
  return `Node ${name} counts against that, but is due for replacement and takes no new pod. It stays until its pods can go${deadline}. ${pin}`;
}

function ofNode(node: HeldNode, decisions: Decisions): Omit<Explanation['nodes'][number], 'node' | 'shape'> {
  const { state, census, placement, renewal, consolidation, release, idleUntil } = decisions;
  const { name } = node;
  const when = (next: string, at = Infinity): { next?: string; at?: string } =>
    at < Infinity ? { next, at: new Date(at).toISOString() } : {};
  if (node.state === 'draining')
    return { reason: 'It is being drained.', next: 'It is given back once its pods have gone.' };
  const order = release.find((each) => each.node === name);
  if (order) return { reason: order.reason, next: 'It is given back now.' };
  const until = idleUntil.get(name);
  if (until !== undefined)
    return {
      reason:
        node.kept && node.kept.until >= until
          ? `It holds no work, but was kept. ${node.kept.reason}`
          : 'It holds no work, and waits out the hold.',
      ...when('It is given back.', until),
    };

  const work = census.work.get(name) ?? [];
  const coming = placement.seated.get(name) ?? [];
  const spare = new Set(census.spare);
  const forPods = coming.filter(({ pod }) => !spare.has(pod)).map(({ pod }) => pod);
  const verdict = consolidation.verdicts.get(name);
  const operators =
    work.length > 0 && work.every((pod) => census.roles.isMarked(pod)) && state.unreconciled?.[0];
  const reasons = [
    node.state === 'coming' && 'It is not Ready yet.',
    work.length > 0 && `It runs ${listOf(work)}.`,
    forPods.length > 0 && `It has room for ${listOf(forPods)}.`,
    forPods.length < coming.length && 'It holds spare capacity.',
    operators && `${operators} waits for its operator or another helper.`,
    node.outdated && OUTDATED,
    renewal.notes.get(name) ?? renewal.obstacles.get(name) ?? verdict?.reason ?? node.kept?.reason,
  ];
  const suggests = work.length > 0 && !operators && work.every((pod) => LIKELY_HELPER.test(nameOf(pod)));
  const replaceAt = renewal.dueAt.get(name) ?? Infinity;
  return {
    reason: reasons.filter(Boolean).join(' '),
    ...(node.outdated
      ? {
          next: renewal.obstacles.has(name)
            ? 'It is replaced once its pods can move, or ahead of its expiry.'
            : 'It is replaced: such nodes go one at a time.',
        }
      : (verdict?.at ?? Infinity) < replaceAt
        ? when('A cheaper place for its pods is looked for.', verdict?.at)
        : when('It is replaced, ahead of its expiry.', replaceAt)),
    hint: suggests
      ? `Only what look like idle helpers keep it. Annotate their workload or namespace with ${ANNOTATIONS.notDemand}=true to let it go.`
      : undefined,
  };
}

function listOf(pods: readonly Pod[]): string {
  const names = pods.slice(0, 3).map(nameOf).join(', ');
  return pods.length > 3 ? `${names} and ${pods.length - 3} more` : names;
}
