import { allocatable, messageOf, type Shape } from '@ebbtide/sdk';
import type { Pod, PodSpec } from 'kubernetes-types/core/v1';
import { admits } from './admission';
import { isDemand, isFinished, isWaiting } from './demand';
import { cheapest, fill, type Bin } from './packing';
import { requestsOf } from './requests';
import { describe, fits, larger, minus, NOTHING, sum, type Resources } from './resources';
import type { ClusterState, HeldNode } from './state';

interface WaitingPod {
  name: string;
  spec: PodSpec;
  requests: Resources;
}

export interface Placement {
  /** The nodes to rent, in the order in which to claim them. */
  rent: { shape: string; pods: string[] }[];
  unplaced: { pod: string; reason: string }[];
  /** The held nodes that have work, or work on the way. */
  busy: Set<string>;
}

/** Puts the waiting pods on the nodes that we hold, and the rest on the cheapest that we could rent. */
export function place(state: ClusterState): Placement {
  const { unplaced, ...read } = readWaiting(state);
  let { waiting } = read;
  const bound = Map.groupBy(
    state.pods.filter((pod) => !isFinished(pod)),
    (pod) => pod.spec?.nodeName,
  );
  const busy = new Set<string>();
  for (const node of state.nodes) {
    const pods = bound.get(node.name) ?? [];
    if (pods.some(isDemand)) busy.add(node.name);
    if (node.state === 'draining' || node.cordoned) continue;
    const { taken, left } = fill(binOf(state, node.shape, node.labels, pods), waiting);
    if (taken.length > 0) busy.add(node.name);
    waiting = left;
  }

  const offers = state.shapes.map((shape) => ({
    ...binOf(state, shape),
    name: shape.name,
    price: shape.pricePerHour,
  }));
  const possible = waiting.filter((pod) => {
    const reason = whyNoShape(pod, offers);
    if (reason) unplaced.push({ pod: pod.name, reason });
    return !reason;
  });
  const { bins, left } = cheapest(offers, possible, state.maxNodes - state.nodes.length);
  for (const { name } of left) {
    unplaced.push({ pod: name, reason: `It needs another node, and max-nodes is ${state.maxNodes}.` });
  }
  return {
    rent: bins.map(({ offer, items }) => ({ shape: offer.name, pods: items.map(({ name }) => name) })),
    unplaced,
    busy,
  };
}

/** Largest first, in an order that does not depend on the other pods. */
function readWaiting({ pods, shapes }: ClusterState): {
  waiting: WaitingPod[];
  unplaced: Placement['unplaced'];
} {
  const waiting: WaitingPod[] = [];
  const unplaced: Placement['unplaced'] = [];
  for (const { metadata, spec = { containers: [] } } of pods.filter(isWaiting)) {
    const name = `${metadata?.namespace ?? 'default'}/${metadata?.name}`;
    try {
      waiting.push({ name, spec, requests: requestsOf(spec) });
    } catch (error) {
      unplaced.push({ pod: name, reason: `Its requests can't be read: ${messageOf(error)}.` });
    }
  }
  const scale = shapes.map(allocatable).reduce(larger, NOTHING);
  const size = ({ requests }: WaitingPod): number =>
    Math.max(requests.cpu / scale.cpu, requests.memory / scale.memory);
  waiting.sort((a, b) => size(b) - size(a) || (a.name < b.name ? -1 : 1));
  return { waiting, unplaced };
}

function binOf(
  state: ClusterState,
  shape: Shape,
  nodeLabels?: HeldNode['labels'],
  bound: Pod[] = [],
): Bin<WaitingPod> {
  const labels = { ...state.commonLabels, ...nodeLabels };
  const requests = (pods: Pod[]): Resources => total(pods.flatMap(({ spec }) => spec ?? []));
  // DaemonSets take their room whether or not their pods have been made yet.
  const daemons = larger(
    total(state.daemons.filter((spec) => admits(shape, labels, spec))),
    requests(bound.filter((pod) => !isDemand(pod))),
  );
  return {
    room: minus(minus(allocatable(shape), daemons), requests(bound.filter(isDemand))),
    admits: ({ spec }) => admits(shape, labels, spec),
  };
}

/** One pod that can't be read takes no room, so that it holds back no other. */
function total(specs: readonly PodSpec[]): Resources {
  return sum(
    specs.map((spec) => {
      try {
        return requestsOf(spec);
      } catch {
        return NOTHING;
      }
    }),
  );
}

function whyNoShape(pod: WaitingPod, offers: Bin<WaitingPod>[]): string | undefined {
  const admitting = offers.filter((offer) => offer.admits(pod));
  if (admitting.length === 0) return 'No shape matches its node selector and tolerations.';
  if (admitting.some(({ room }) => fits(pod.requests, room))) return undefined;
  return `No shape that it may run on has room for its ${describe(pod.requests)}.`;
}
