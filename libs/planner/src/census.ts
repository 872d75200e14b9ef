import { nameOf, Roles, whyPinned } from '@ebbtide/pods';
import { isBreak, type Work } from '@ebbtide/time-slices';
import type { Pod } from 'kubernetes-types/core/v1';
import { ensure } from './ensure';
import { expectedPods, type Expected } from './pods/expected';
import { Volumes } from './pods/volumes';
import type { ClusterState, HeldNode } from './state';

/** The room of a pod that is being deleted counts as free if it is due this soon, and until it is this late. */
const LEAVING_MS = 60_000;
const SPARE_PIECE = { cpu: 1_000, memory: 2 ** 31 };
const MAX_SPARE_PIECES = 1_000;

/** A cluster's pods, sorted by what they mean for its nodes. */
export class Census {
  readonly roles: Roles;
  readonly volumes: Volumes;
  /** By node: every pod that takes room, or that the scheduler is making room for. */
  readonly bound = new Map<string, Pod[]>();
  /** By node: those that are demand. */
  readonly work = new Map<string, Pod[]>();
  /** Demand and helpers that the scheduler is looking for a node for. */
  readonly waiting: Pod[] = [];
  /** Pods that wait for something other than a node, and why. */
  readonly aside: { pod: string; reason: string }[] = [];
  readonly expected: Expected;
  /** Stand-ins for the spare capacity. */
  readonly spare: Pod[];
  /** When what is counted here changes by itself. */
  revisitAt: number;
  /** Why a pod is not moved off its node for anything but the node's deadline, if it is not. */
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
    this.revisitAt = expected.revisitAt ?? Infinity;
  }

  static *take(state: ClusterState, now: number): Work<Census> {
    const census = new Census(state, yield* expectedPods(state, now), now);
    const held = new Set(state.nodes.filter(({ state: own }) => own !== 'draining').map(({ name }) => name));
    for (const [step, pod] of state.pods.entries()) {
      if (isBreak(step)) yield;
      census.count(pod, held);
    }
    return census;
  }

  /** A node that is due for replacement takes no new pod. */
  isDue({ fault, expiry }: HeldNode): boolean {
    return fault !== undefined || this.now >= (expiry?.replaceAt ?? Infinity);
  }

  isLeaving({ metadata }: Pod): boolean {
    return (
      metadata?.deletionTimestamp !== undefined &&
      Math.abs(Date.parse(metadata.deletionTimestamp) - this.now) < LEAVING_MS
    );
  }

  private count(pod: Pod, held: ReadonlySet<string>): void {
    const role = this.roles.of(pod);
    if (role === 'finished') return;
    const { nodeName, schedulingGates } = pod.spec ?? {};
    const nominated = pod.status?.nominatedNodeName;
    const node =
      nodeName ||
      (nominated && held.has(nominated) && !pod.metadata?.deletionTimestamp ? nominated : undefined);
    if (node) {
      ensure(this.bound, node, () => []).push(pod);
      if (role === 'demand') ensure(this.work, node, () => []).push(pod);
      if (this.isLeaving(pod))
        this.revisitAt = Math.min(
          this.revisitAt,
          Date.parse(pod.metadata?.deletionTimestamp ?? '') + LEAVING_MS,
        );
      if (!nodeName)
        this.aside.push({
          pod: nameOf(pod),
          reason: `It is preempting pods of a lower priority on ${node}.`,
        });
    } else if (role === 'daemon' || pod.metadata?.deletionTimestamp) {
      return;
    } else if (schedulingGates?.length) {
      this.aside.push({
        pod: nameOf(pod),
        reason: `It waits at the scheduling gate ${Array.from(schedulingGates, (gate) => gate?.name).join(', ')}.`,
      });
    } else {
      this.waiting.push(pod);
    }
  }
}

/** Equal pieces of at most one CPU and 2Gi, which yield to every pod. */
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
