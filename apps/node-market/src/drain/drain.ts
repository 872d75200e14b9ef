import {
  canRecreate,
  deletePod,
  isNodeReady,
  Nodes,
  PersistentVolumeClaims,
  PersistentVolumes,
  recreatePod,
  type Clock,
  type Disruption,
  type KubeClient,
} from '@ebbtide/controller-kit';
import { Volumes } from '@ebbtide/planner';
import { createdAt, nameOf, stayingPods, whyPinned } from '@ebbtide/pods';
import { isDeleting, UNMOUNT_LIMIT_MS, type NodeClaimStatus } from '@ebbtide/sdk';
import type { Pod } from 'kubernetes-types/core/v1';
import { cordon, schedulableNodes, uncordon } from './cordon';
import { allowDaemons, stopDaemons, stopPods } from './daemonsets';
import { evict, refusalOf, type Obstacle } from './eviction';
import { movePodsOffNode, reinstate } from './move-pods';
import { podsOn } from './node-removal';
import { readRoles } from './pod-roles';
import { allowMounts, mountsVolumes, preventMounts, stopVolumeUsers } from './unmounting';

/** A pod's creation is stamped in whole seconds, so one made just after the drain began may read as older. */
const TIMESTAMP_PRECISION_MS = 1_000;

export interface Drain extends NonNullable<NodeClaimStatus['drain']> {
  /** What the pods that are deleted are told. */
  disruption: Disruption;
  /** The node goes sooner or later in any case, so the pods that may be moved do not wait for the others. */
  isDueForReplacement?: boolean;
  /** The node can't start pods, and may be unable to end them. */
  hasFault?: boolean;
  /** When its contract ends. */
  endsAt?: number;
}

/** `busy` is for a node that was to go only if it held no work. */
export type DrainResult =
  | { is: 'empty' }
  | { is: 'stopping-daemons' }
  | { is: 'unmounting' }
  | { is: 'busy'; reason: string }
  | Obstacle;

/** One pass of a drain. It cordons the node and then reads its pods, since one may have been bound after the decision. */
export async function drain(
  api: KubeClient,
  name: string,
  request: Drain,
  clock: Clock,
): Promise<DrainResult> {
  const found = await api.get(Nodes, { name });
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

/** A pod that is slow to end may use half of the time of a forced drain, or from the deadline to the contract's end. */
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
  const helpers = pods.filter((pod) => roles.of(pod) === 'helper' && isWorthWaitingFor(pod, since, now));
  const [first] = [...work, ...helpers];
  if (!first) return { is: 'empty' };
  if (mode === 'IfEmpty' && work.length > 0) return { is: 'busy', reason: `It took pod ${nameOf(first)}.` };

  if (mode === 'Force') {
    const stoppable = [...work, ...helpers].filter((pod) => !whyRescheduledHere(pod, since));
    return (await stopPods(api, stoppable, disruption, clock)) ? ending(first) : { is: 'empty' };
  }
  if (mode === 'Deadline') {
    const running = [...work, ...helpers].filter((pod) => !isDeleting(pod));
    await Promise.all(running.map((pod) => deletePod(api, pod, disruption)));
    return ending(first);
  }
  const staying = stayingPods(work, await readVolumes(api, work), hasFault);
  for (const pod of work.filter((each) => !isDeleting(each) && !staying.has(each))) {
    const reason = whyRescheduledHere(pod, since) ?? (canRecreate(pod) ? undefined : whyPinned(pod));
    if (reason) staying.set(pod, reason);
  }
  const kept = [...staying.values()].map((reason): Obstacle => ({ is: 'kept', reason }));
  if (kept[0] && !isDueForReplacement) return kept[0];

  const elsewhere = await schedulableNodes(api);
  elsewhere.delete(name);
  const leaving = work.filter((pod) => !isDeleting(pod) && !staying.has(pod));
  // Those that are pinned have not started, and are made again so that no bare pod is lost and no Job counts a failure.
  const { unstarted = [], movable = [] } = Object.groupBy(leaving, (pod) =>
    whyPinned(pod) ? 'unstarted' : 'movable',
  );
  const recreate = (pod: Pod): Promise<Obstacle> =>
    recreatePod(api, pod, disruption).then(
      () => ending(pod),
      (error: unknown) => refusalOf(error, `Pod ${nameOf(pod)} can't be made again`),
    );
  const moveWork = async (): Promise<(Obstacle | undefined)[]> => {
    const refusals = await (atOnce
      ? Promise.all(movable.map((pod) => evict(api, pod)))
      : movePodsOffNode(api, movable, roles, elsewhere));
    return refusals.map((refusal) => refusal ?? ending(movable[0] ?? first));
  };
  const moveHelper = async (pod: Pod): Promise<Obstacle | undefined> => {
    const refusal = await evict(api, pod);
    // With nowhere to go, its budget could never be met, and would keep the last node for good.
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

/** Undoes what a drain did to a node that is kept. One that is due for replacement stays cordoned. */
export async function undoDrain(api: KubeClient, name: string, isDueForReplacement = false): Promise<void> {
  await allowMounts(api, name);
  await allowDaemons(api, name);
  if (!isDueForReplacement) await uncordon(api, name);
  await reinstate(api, name);
}

async function readVolumes(api: KubeClient, pods: Pod[]): Promise<Volumes> {
  if (!pods.some(({ spec }) => spec?.volumes?.some((volume) => volume.persistentVolumeClaim)))
    return new Volumes({});
  const [claims, volumes] = await Promise.all([
    api.list(PersistentVolumeClaims),
    api.list(PersistentVolumes),
  ]);
  return new Volumes({ volumeClaims: claims.items, volumes: volumes.items });
}

/** Its own replacement would be bound here just the same. */
function whyRescheduledHere(pod: Pod, since: string): string | undefined {
  const ignoresCordons = pod.spec?.tolerations?.some(
    ({ key, effect }) =>
      (!key || key === 'node.kubernetes.io/unschedulable') && (!effect || effect === 'NoSchedule'),
  );
  const isNew = createdAt(pod) > Date.parse(since) - TIMESTAMP_PRECISION_MS;
  return isNew && ignoresCordons ? `Pod ${nameOf(pod)} came to it despite the cordon.` : undefined;
}

function ending(pod: Pod): Obstacle {
  return { is: 'waiting', reason: `Pod ${nameOf(pod)} is ending.` };
}

function isPastGrace({ metadata }: Pod, now: number): boolean {
  return Date.parse(metadata?.deletionTimestamp ?? '') <= now;
}

/** Not a helper that is past its grace period, nor one that came despite the cordon and so would come again. */
function isWorthWaitingFor(pod: Pod, since: string, now: number): boolean {
  return isDeleting(pod) ? !isPastGrace(pod, now) : createdAt(pod) <= Date.parse(since);
}
