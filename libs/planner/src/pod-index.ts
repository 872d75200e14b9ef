import { nameOf, Roles, whyPinned, type Pod } from '@ebbtide/pods';
import { isBreak, type Work } from '@ebbtide/time-slices';
import { getOrCreate } from './collections';
import { expectedPods, type Expected } from './pods/expected';
import { Volumes } from './pods/volumes';
import type { ClusterState, ExistingNode } from './state';

/** A terminating pod's resources count as free within this time of its deletionTimestamp, before or after. */
const TERMINATION_WINDOW_MS = 60_000;
const SPARE_PIECE = { cpu: 1_000, memory: 2 ** 31 };
const MAX_SPARE_PIECES = 1_000;

/** A cluster's pods, grouped by node and by whether they wait for one. */
export class PodIndex {
  readonly roles: Roles;
  readonly volumes: Volumes;
  /** By node name: every unfinished pod that is bound or nominated to it. */
  readonly bound = new Map<string, Pod[]>();
  /** By node name: the pods in `bound` that keep a node rented, so no DaemonSet pod and none annotated `ebbtide.dev/not-demand`. */
  readonly demandPods = new Map<string, Pod[]>();
  /** The pending pods that the scheduler is trying to place, without DaemonSet pods. */
  readonly waiting: Pod[] = [];
  /** Pods that wait for something other than a node, and why. */
  readonly blocked: { pod: string; reason: string }[] = [];
  readonly expected: Expected;
  /** Placeholder pods that reserve the cluster's spare capacity. */
  readonly spare: Pod[];
  /** When this index goes out of date although nothing changes in the cluster. */
  requeueAt: number;
  /** Why a pod may not be evicted before its node's drain deadline. Undefined if it may. */
  readonly whyPinned: (pod: Pod) => string | undefined;

  private constructor(
    state: ClusterState,
    expected: Expected,
    private readonly now: number,
  ) {
    this.roles = new Roles(state);
    this.volumes = new Volumes(state);
    this.whyPinned = (pod) => whyPinned(pod) ?? this.volumes.whyPinned(pod);
    this.expected = {
      ...expected,
      pods: expected.pods.filter(
        (pod) => this.roles.of(pod) === 'demand' && !pod.spec?.schedulingGates?.length,
      ),
    };
    this.spare = sparePods(state);
    this.requeueAt = expected.requeueAt ?? Infinity;
  }

  static *build(state: ClusterState, now: number): Work<PodIndex> {
    const podIndex = new PodIndex(state, yield* expectedPods(state, now), now);
    const existing = new Set(
      state.nodes.filter(({ state: own }) => own !== 'draining').map(({ name }) => name),
    );
    for (const [step, pod] of state.pods.entries()) {
      if (isBreak(step)) yield;
      podIndex.count(pod, existing);
    }
    return podIndex;
  }

  /** A node that is due for replacement takes no new pod. */
  isDue({ fault, expiry }: ExistingNode): boolean {
    return fault !== undefined || this.now >= (expiry?.replaceAt ?? Infinity);
  }

  isLeaving({ metadata }: Pod): boolean {
    return (
      metadata?.deletionTimestamp !== undefined &&
      Math.abs(Date.parse(metadata.deletionTimestamp) - this.now) < TERMINATION_WINDOW_MS
    );
  }

  private count(pod: Pod, existing: ReadonlySet<string>): void {
    const role = this.roles.of(pod);
    if (role === 'finished') return;
    const { nodeName, schedulingGates } = pod.spec ?? {};
    const nominated = pod.status?.nominatedNodeName;
    const node =
      nodeName ||
      (nominated && existing.has(nominated) && !pod.metadata?.deletionTimestamp ? nominated : undefined);
    if (node) {
      getOrCreate(this.bound, node, () => []).push(pod);
      if (role === 'demand') getOrCreate(this.demandPods, node, () => []).push(pod);
      if (this.isLeaving(pod)) {
        const staleAt = Date.parse(pod.metadata?.deletionTimestamp ?? '') + TERMINATION_WINDOW_MS;
        this.requeueAt = Math.min(this.requeueAt, staleAt);
      }
      if (!nodeName) this.block(pod, `It is preempting pods of a lower priority on ${node}.`);
      return;
    }
    if (role === 'daemon' || pod.metadata?.deletionTimestamp) return;
    if (!schedulingGates?.length) return void this.waiting.push(pod);
    const gates = Array.from(schedulingGates, (gate) => gate?.name);
    this.block(pod, `It waits at the scheduling gate ${gates.join(', ')}.`);
  }

  private block(pod: Pod, reason: string): void {
    this.blocked.push({ pod: nameOf(pod), reason });
  }
}

/** Splits the spare capacity into equal pods of at most one CPU and 2Gi, with the lowest possible priority. */
function sparePods({ spare }: ClusterState): Pod[] {
  const { cpu = 0, memory = 0 } = spare ?? {};
  const length = Math.min(
    MAX_SPARE_PIECES,
    Math.ceil(Math.max(cpu / SPARE_PIECE.cpu, memory / SPARE_PIECE.memory)),
  );
  const requests = { cpu: `${Math.floor(cpu / length)}m`, memory: String(Math.floor(memory / length)) };
  return Array.from({ length }, (_, index) => ({
    metadata: { namespace: '(spare)', name: String(index) },
    spec: { priority: -Number.MAX_SAFE_INTEGER, containers: [{ name: 'spare', resources: { requests } }] },
  }));
}
