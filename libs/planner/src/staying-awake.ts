import { findCondition, nameOf } from '@ebbtide/pods';
import { isDeleting } from '@ebbtide/sdk';
import type { PodIndex } from './pod-index';
import type { Memory } from './memory';
import type { Placement } from './placement';
import { awaitingController } from './pods/expected';
import type { Item } from './pods/items';
import { awaitingQuotaRetry } from './pods/quota-retries';
import { Storage } from './pods/storage';
import type { ClusterState } from './state';

/** How long a cluster stays awake for a Kubernetes controller. One that takes longer is blocked, as by a quota. */
const CONTROLLER_MS = 120_000;
/** A Job backs off for up to 10 minutes. */
const JOB_RETRY_MS = 15 * 60_000;
/** A ReplicaSet's controller backs off for up to 1,000 seconds. */
const QUOTA_RETRY_MS = 17 * 60_000;

export interface Demand {
  /** Why the control plane must stay up. Undefined if the cluster can make no progress without a new request. */
  reason: string | undefined;
  awaited: Map<string, number>;
  requeueAt: number;
}

/** A task that the control plane does without a node, and how long the cluster stays awake for it. */
interface Awaited {
  key: string;
  limitMs: number;
  reason: string;
}

interface DemandInput {
  state: ClusterState;
  podIndex: PodIndex;
  placement: Placement;
  /** The pending pods, parsed. */
  waiting: readonly Item[];
}

/** A pod that no node could run does not keep the cluster awake: only an API request or new shapes can change that. */
export function demandOf(subject: DemandInput, memory: Memory, now: number): Demand {
  const { state, podIndex, waiting } = subject;
  const provisioning = waiting.filter(
    (item) => item.provisioning && !item.obstacle && podIndex.roles.of(item.pod) === 'demand',
  );
  const lasting = whyNeedsNodes(subject) ?? whyProvisioning(state, provisioning);
  const tasks = [...(lasting ? [] : awaitedPods(state, provisioning)), ...awaitedNamespaces(state)];
  const candidates = tasks.map((each) => ({ ...each, since: memory.awaited?.get(each.key) ?? now }));
  const pending = candidates.filter(({ since, limitMs }) => now < since + limitMs);
  return {
    reason: lasting ?? pending[0]?.reason,
    awaited: new Map(candidates.map(({ key, since }) => [key, since])),
    requeueAt: pending.reduce((first, { since, limitMs }) => Math.min(first, since + limitMs), Infinity),
  };
}

/** A node that the market or the account's quota has not supplied is still in `rent`, and is requested again. */
function whyNeedsNodes({ state, podIndex, placement }: DemandInput): string | undefined {
  const existing = new Set(state.nodes.map(({ name }) => name));
  // A pod whose node is gone is about to be garbage-collected and replaced, unless it set its own `nodeName`.
  for (const [node, pods] of podIndex.demandPods) {
    const pod = existing.has(node) ? pods[0] : pods.find((each) => findCondition(each, 'PodScheduled'));
    if (pod) return `Pod ${nameOf(pod)} has not finished.`;
  }
  if (podIndex.spare.length > 0) return 'It keeps spare capacity.';
  const [rentedFor] = placement.rent.flatMap(({ pods }) => pods);
  if (rentedFor) return `A node is being rented for pod ${rentedFor}.`;
  // While nodes exist, any pending pod counts. Whether it is unschedulable is known only once they are released.
  const waiting =
    existing.size > 0 &&
    [...podIndex.waiting, ...podIndex.expected.pods].find((pod) => podIndex.roles.of(pod) === 'demand');
  return waiting ? `Pod ${nameOf(waiting)} waits.` : undefined;
}

/** A cluster stays awake, with no time limit, until cloud-controller has bound or refused a pod's new durable PVC. */
function whyProvisioning(state: ClusterState, items: readonly Item[]): string | undefined {
  if (items.length === 0) return undefined;
  const storage = new Storage(state);
  const item = items.find(({ pod }) =>
    storage
      .mountsOf(pod)
      .some(({ pvc, durable }) => durable && pvc?.status?.phase === 'Pending' && !pvc.spec?.volumeName),
  );
  return item && `A volume is being provisioned for pod ${item.name}.`;
}

/** The tasks after which the control plane may have a pod to schedule. */
function* awaitedPods(state: ClusterState, provisioning: readonly Item[]): Generator<Awaited> {
  for (const workload of awaitingController(state)) {
    const { kind = 'Workload', metadata } = workload;
    const failed = workload.kind === 'Job' ? (workload.status?.failed ?? 0) : 0;
    yield {
      key: [kind, nameOf(workload), metadata?.uid, metadata?.generation, failed].join('/'),
      limitMs: failed > 0 ? JOB_RETRY_MS : CONTROLLER_MS,
      reason: `${kind} ${nameOf(workload)} ${failed > 0 ? 'waits to try again' : 'waits for its controller'}.`,
    };
  }
  for (const name of awaitingQuotaRetry(state).map(nameOf)) {
    const reason = `ReplicaSet ${name} has room in its quota again, and waits to try again.`;
    yield { key: `quota/${name}`, limitMs: QUOTA_RETRY_MS, reason };
  }
  for (const { pod, name } of provisioning) {
    const reason = `Pod ${name} waits for its PersistentVolumeClaim.`;
    yield { key: `Pod/${name}/${pod.metadata?.uid ?? ''}`, limitMs: CONTROLLER_MS, reason };
  }
}

function* awaitedNamespaces({ namespaces = [] }: ClusterState): Generator<Awaited> {
  for (const { metadata: { name = '', uid = '' } = {} } of namespaces.filter(isDeleting)) {
    const reason = `Namespace ${name} is being deleted.`;
    yield { key: `Namespace/${name}/${uid}`, limitMs: CONTROLLER_MS, reason };
  }
}
