import type { Clock } from '@ebbtide/clock';
import {
  canRecreate,
  deletePod,
  isNodeReady,
  Nodes,
  PersistentVolumeClaims,
  PersistentVolumes,
  recreatePod,
  type Disruption,
  type KubeClient,
} from '@ebbtide/controller-kit';
import { createdAt, nameOf, scratchPins, stayingPods, whyPinned } from '@ebbtide/pods';
import { isDeleting, UNMOUNT_LIMIT_MS, type NodeClaimStatus } from '@ebbtide/sdk';
import type { Pod } from 'kubernetes-types/core/v1';
import { changeNode, cordon, schedulableNodes, uncordon } from './cordon';
import { allowDaemons, stopDaemons, stopPods } from './daemonsets';
import { evict, refusalOf, type Obstacle } from './eviction';
import { stopForHibernation, whyNotStopped, type HibernationDrain } from './hibernate';
import { movePodsOffNode, reinstate } from './move-pods';
import { podsOn } from './node-removal';
import { readRoles } from './pod-roles';
import { allowMounts, mountsVolumes, preventMounts, stopVolumeUsers } from './unmounting';

/** `creationTimestamp` has whole seconds, so a pod created just after the drain began may look older than the drain. */
const TIMESTAMP_PRECISION_MS = 1_000;

export interface Drain
  extends NonNullable<NodeClaimStatus['drain']>, Partial<Pick<HibernationDrain, 'hibernatingNodes'>> {
  /** The reason and message of the DisruptionTarget condition on the pods that the drain deletes. */
  disruption: Disruption;
  /** The node will be released in any case, so movable pods are moved even while other pods block the drain. */
  isDueForReplacement?: boolean;
  /** The node can't start pods, and may be unable to end them. */
  hasFault?: boolean;
  /** When the node's contract ends. */
  endsAt?: number;
  /** Until when a missing Node may be one that the guest is about to register. */
  mayRegisterUntil?: number;
}

/** `busy` means that the node has a pod that the mode `IfEmpty` or `Hibernate` may not stop. */
export type DrainResult =
  | { is: 'empty' }
  | { is: 'stopping-daemons' }
  | { is: 'unmounting' }
  | { is: 'busy'; reason: string }
  | Obstacle;

/**
 * Makes one attempt to drain a node. It lists the pods after cordoning the node, because a pod may have been bound to
 * it since the scaler decided to release it.
 */
export async function drain(
  api: KubeClient,
  name: string,
  request: Drain,
  clock: Clock,
): Promise<DrainResult> {
  const found = await api.get(Nodes, { name });
  // A Node that registered after this read would have no cordon, and could get pods before the teardown is recorded.
  if (!found && clock.now() < (request.mayRegisterUntil ?? 0))
    return { is: 'waiting', reason: 'Its guest has joined, and has not yet registered its Node.' };
  if (!found || (request.mode === 'Force' && !isNodeReady(found))) return { is: 'empty' };
  await cordon(api, found);
  const pods = await podsOn(api, name);
  const result = await movePods(api, name, pods, request, clock);
  if (result.is !== 'empty' && !isLastChanceForDaemons(request, clock.now())) return result;

  if (mountsVolumes(found)) await preventMounts(api, found);
  const node = pods.length > 0 ? await api.get(Nodes, { name }) : undefined;
  const stopping = node !== undefined && (await stopDaemons(api, node, pods, request.disruption, clock));
  if (result.is !== 'empty') return result;
  if (stopping) return { is: 'stopping-daemons' };
  if (!mountsVolumes(found)) return result;
  await stopVolumeUsers(api, name, request.disruption);
  return { is: 'unmounting' };
}

/**
 * Whether to stop DaemonSet pods although other pods are still terminating. That happens halfway through a forced
 * drain, or halfway between the drain deadline and the end of the contract.
 */
function isLastChanceForDaemons({ mode, since, endsAt = Infinity }: Drain, now: number): boolean {
  if (mode === 'Force') return now >= Date.parse(since) + UNMOUNT_LIMIT_MS / 2;
  return mode === 'Deadline' && now >= (Date.parse(since) + endsAt) / 2;
}

async function movePods(
  api: KubeClient,
  name: string,
  pods: Pod[],
  request: Drain,
  clock: Clock,
): Promise<DrainResult> {
  const { mode, since, atOnce, disruption, isDueForReplacement, hasFault = false } = request;
  const roles = await readRoles(api, pods);
  const now = clock.now();
  const work = pods.filter((pod) => roles.of(pod) === 'demand' && !(hasFault && isPastGrace(pod, now)));
  const helpers = pods.filter((pod) => roles.of(pod) === 'not-demand' && isWorthWaitingFor(pod, since, now));
  const obstacle = mode === 'Hibernate' && whyNotStopped(pods, work, await readScratchPins(api, pods));
  if (obstacle) return { is: 'busy', reason: obstacle };
  const [first] = [...work, ...helpers];
  if (!first) return { is: 'empty' };
  if (mode === 'IfEmpty' && work.length > 0)
    return { is: 'busy', reason: `The node was assigned pod ${nameOf(first)}.` };

  const stoppable = [...work, ...helpers].filter((pod) => !whyRescheduledHere(pod, since));
  if (mode === 'Force')
    return (await stopPods(api, stoppable, disruption, clock)) ? ending(first) : { is: 'empty' };
  if (mode === 'Hibernate') {
    const { hibernatingNodes = () => new Set([name]) } = request;
    const willStop = (pod: Pod): boolean =>
      isWorthWaitingFor(pod, since, now) && !whyRescheduledHere(pod, since);
    const reason = await stopForHibernation(
      api,
      stoppable,
      { since, disruption, hibernatingNodes, willStop },
      clock,
    );
    return reason ? { is: 'waiting', reason } : { is: 'empty' };
  }
  if (mode === 'Deadline') {
    const running = [...work, ...helpers].filter((pod) => !isDeleting(pod));
    await Promise.all(running.map((pod) => deletePod(api, pod, disruption)));
    return ending(first);
  }
  const staying = stayingPods(work, await readScratchPins(api, work), hasFault);
  for (const pod of work.filter((each) => !isDeleting(each) && !staying.has(each))) {
    const reason = whyRescheduledHere(pod, since) ?? (canRecreate(pod) ? undefined : whyPinned(pod));
    if (reason) staying.set(pod, reason);
  }
  const kept = [...staying.values()].map((reason): Obstacle => ({ is: 'kept', reason }));
  if (kept[0] && !isDueForReplacement) return kept[0];

  const elsewhere = await schedulableNodes(api);
  elsewhere.delete(name);
  const leaving = work.filter((pod) => !isDeleting(pod) && !staying.has(pod));
  // A pod here that must not be evicted has not started yet. It is recreated instead, so that a pod without a
  // controller is not lost, and a Job counts no failure.
  const { unstarted = [], movable = [] } = Object.groupBy(leaving, (pod) =>
    whyPinned(pod) ? 'unstarted' : 'movable',
  );
  const recreate = (pod: Pod): Promise<Obstacle> =>
    recreatePod(api, pod, disruption).then(
      () => ending(pod),
      (error: unknown) => refusalOf(error, `Pod ${nameOf(pod)} can't be recreated`),
    );
  const moveWork = async (): Promise<(Obstacle | undefined)[]> => {
    const refusals = await (atOnce
      ? Promise.all(movable.map((pod) => evict(api, pod)))
      : movePodsOffNode(api, movable, roles, elsewhere, clock.timestamp()));
    return refusals.map((refusal) => refusal ?? ending(movable[0] ?? first));
  };
  const moveHelper = async (pod: Pod): Promise<Obstacle | undefined> => {
    const refusal = await evict(api, pod);
    // With no other schedulable node, the pod's disruption budget could never be met, and would keep the last node
    // forever.
    return refusal ? (elsewhere.size > 0 ? refusal : undefined) : ending(pod);
  };
  const moved = await Promise.all([
    moveWork(),
    ...unstarted.map(recreate),
    ...helpers.map(async (pod) => (isDeleting(pod) ? ending(pod) : moveHelper(pod))),
  ]);
  const obstacles = [...kept, ...moved.flat(), ...work.filter(isDeleting).map(ending)];
  const decisive = isDueForReplacement ? 'waiting' : 'kept';
  return obstacles.find((each) => each?.is === decisive) ?? obstacles.find(Boolean) ?? { is: 'empty' };
}

/** Undoes an abandoned drain. A node that is due for replacement stays cordoned. */
export async function undoDrain(
  api: KubeClient,
  name: string,
  clock: Clock,
  isDueForReplacement = false,
): Promise<void> {
  await changeNode(api, name, allowMounts);
  await changeNode(api, name, allowDaemons);
  if (!isDueForReplacement) await changeNode(api, name, uncordon);
  await reinstate(api, name, clock.timestamp());
}

async function readScratchPins(api: KubeClient, pods: Pod[]): Promise<ReturnType<typeof scratchPins>> {
  if (!pods.some(({ spec }) => spec?.volumes?.some((volume) => volume.persistentVolumeClaim)))
    return scratchPins();
  const [pvcs, volumes] = await Promise.all([api.list(PersistentVolumeClaims), api.list(PersistentVolumes)]);
  return scratchPins(pvcs.items, volumes.items);
}

/** A pod that was bound despite the cordon tolerates it, so its replacement would be bound to this node too. */
function whyRescheduledHere(pod: Pod, since: string): string | undefined {
  const ignoresCordons = pod.spec?.tolerations?.some(
    ({ key, effect }) =>
      (!key || key === 'node.kubernetes.io/unschedulable') && (!effect || effect === 'NoSchedule'),
  );
  const isNew = createdAt(pod) > Date.parse(since) - TIMESTAMP_PRECISION_MS;
  return isNew && ignoresCordons
    ? `Pod ${nameOf(pod)} was scheduled to the node despite the cordon.`
    : undefined;
}

function ending(pod: Pod): Obstacle {
  return { is: 'waiting', reason: `Pod ${nameOf(pod)} is terminating.` };
}

function isPastGrace({ metadata }: Pod, now: number): boolean {
  return Date.parse(metadata?.deletionTimestamp ?? '') <= now;
}

/**
 * False for a pod that is past its grace period, and for one that was bound despite the cordon and so would come back.
 */
function isWorthWaitingFor(pod: Pod, since: string, now: number): boolean {
  return isDeleting(pod) ? !isPastGrace(pod, now) : createdAt(pod) <= Date.parse(since);
}
