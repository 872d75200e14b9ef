import {
  deletePod,
  Deployments,
  ifAbsent,
  Pods,
  ReplicaSets,
  type KubeClient,
} from '@ebbtide/controller-kit';
import { controllerOf, nameOf, namespaceOf, selects, type Roles } from '@ebbtide/pods';
import { ANNOTATIONS, isDeleting } from '@ebbtide/sdk';
import type { Deployment, ReplicaSet } from 'kubernetes-types/apps/v1';
import type { Pod } from 'kubernetes-types/core/v1';
import { evict, ifRefused, refusalOf, type Obstacle } from './eviction';
import { podsOn } from './node-removal';
import { awaitsSuccessor, nextMoves, storedHash, type Move } from './surge';

/**
 * Removing this label takes a pod out of its ReplicaSet, which creates a replacement, while Services still select the
 * pod. Such a pod is called superseded.
 */
const HASH = 'pod-template-hash';

/**
 * Takes the next step in moving each pod off its node. A Deployment's pods follow its rollout strategy, and others are
 * evicted.
 */
export async function movePodsOffNode(
  api: KubeClient,
  pods: readonly Pod[],
  roles: Roles,
  elsewhere: ReadonlySet<string | undefined>,
  now: string,
): Promise<(Obstacle | undefined)[]> {
  const owned = await Promise.all(
    pods.map(async (pod) => ({ pod, deployment: await deploymentOf(api, pod, roles) })),
  );
  const groups = Map.groupBy(owned, ({ deployment }) => deployment?.metadata?.uid);
  const obstacles = await Promise.all(
    [...groups.values()].map(async (group) => {
      const [deployment, leaving] = [group[0]?.deployment, group.map(({ pod }) => pod)];
      if (!deployment) return Promise.all(leaving.map((pod) => evict(api, pod)));
      const moves = nextMoves({ deployment, all: await podsOf(api, deployment), leaving, elsewhere });
      return Promise.all([...moves].map(([pod, move]) => applyMove(api, pod, move, now)));
    }),
  );
  return obstacles.flat();
}

async function applyMove(api: KubeClient, pod: Pod, move: Move, now: string): Promise<Obstacle | undefined> {
  switch (move.do) {
    case 'wait':
      return { is: 'waiting', reason: move.reason };
    case 'evict': {
      const refusal = await evict(api, pod);
      if (refusal?.is !== 'waiting' || !move.ifBudgetRefuses) return refusal;
      return applyMove(api, pod, { do: move.ifBudgetRefuses }, now);
    }
    case 'supersede':
      return supersede(api, pod);
    case 'reinstate':
      await reinstatePod(api, pod, now);
      return { is: 'waiting', reason: `Pod ${nameOf(pod)} waits for its Deployment's rollout.` };
  }
}

async function supersede(api: KubeClient, pod: Pod): Promise<Obstacle | undefined> {
  const hash = pod.metadata?.labels?.[HASH];
  if (hash === undefined) return evict(api, pod);
  // Start no replacement for a pod that could not be evicted afterwards.
  const refusal = await evict(api, pod, 'dry run');
  if (refusal?.is === 'kept') return refusal;
  return mark(api, pod, { label: null, annotation: hash }).then(
    () => ({ is: 'waiting', reason: awaitsSuccessor(pod) }),
    (error: unknown) => refusalOf(error, `Pod ${nameOf(pod)} can't be given a replacement`),
  );
}

/**
 * After an abandoned drain, returns the node's superseded pods to their ReplicaSets. Their annotations hold all that is
 * needed.
 */
export async function reinstate(api: KubeClient, node: string, now: string): Promise<void> {
  for (const pod of await podsOn(api, node)) await reinstatePod(api, pod, now);
}

async function reinstatePod(api: KubeClient, pod: Pod, now: string): Promise<void> {
  const hash = storedHash(pod);
  if (hash === undefined || isDeleting(pod)) return;
  // If the cluster's admission policy rejects the label, the pod stays superseded. That must not leave the node
  // draining.
  if (await replicaSetOf(api, pod, hash))
    return mark(api, pod, { label: hash, annotation: null }).catch(ifRefused);
  // The pod would have been garbage-collected with its ReplicaSet, and nothing else will delete it now.
  const message = 'Its ReplicaSet was deleted during a drain.';
  await deletePod(api, pod, { reason: 'Superseded', message, lastTransitionTime: now });
}

/** The Deployment that owns a pod. Undefined if there is none, or if the pod's ReplicaSet would not replace it. */
async function deploymentOf(api: KubeClient, pod: Pod, roles: Roles): Promise<Deployment | undefined> {
  const hash = storedHash(pod);
  if (hash === undefined) {
    const [set, owner] = roles.ownersOf(pod);
    return set?.kind === 'ReplicaSet' && wantsPods(set) && owner?.kind === 'Deployment' ? owner : undefined;
  }
  const set = await replicaSetOf(api, pod, hash);
  const owner = set && wantsPods(set) ? controllerOf(set) : undefined;
  if (owner?.kind !== 'Deployment') return undefined;
  return api.get(Deployments, { namespace: namespaceOf(pod), name: owner.name });
}

function wantsPods(set: ReplicaSet): boolean {
  return !isDeleting(set) && set.spec?.replicas !== 0;
}

/** Selectors may overlap, so a pod must also have the hash of one of the Deployment's ReplicaSets. */
async function podsOf(api: KubeClient, deployment: Deployment): Promise<Pod[]> {
  const labels = Object.entries(deployment.spec?.selector.matchLabels ?? {}).filter(([key]) => key !== HASH);
  const selection = {
    namespace: namespaceOf(deployment),
    labelSelector: labels.map((pair) => pair.join('=')).join() || undefined,
  };
  const [sets, pods] = await Promise.all([api.list(ReplicaSets, selection), api.list(Pods, selection)]);
  const own = sets.items.filter((set) => controllerOf(set)?.uid === deployment.metadata?.uid);
  return pods.items.filter((pod) => {
    const hash = storedHash(pod);
    return own.some((set) =>
      hash ? selected(set, pod, hash) : controllerOf(pod)?.uid === set.metadata?.uid,
    );
  });
}

async function replicaSetOf(api: KubeClient, pod: Pod, hash: string): Promise<ReplicaSet | undefined> {
  const { items } = await api.list(ReplicaSets, {
    namespace: namespaceOf(pod),
    labelSelector: `${HASH}=${hash}`,
  });
  return items.find((set) => !isDeleting(set) && selected(set, pod, hash));
}

/** Whether the ReplicaSet selected the pod before the pod was superseded. */
function selected(set: ReplicaSet, pod: Pod, hash: string): boolean {
  return selects(set.spec?.selector, { ...pod.metadata?.labels, [HASH]: hash });
}

async function mark(
  api: KubeClient,
  { metadata = {} }: Pod,
  { label, annotation }: Record<'label' | 'annotation', string | null>,
): Promise<void> {
  const change = {
    uid: metadata.uid,
    labels: { [HASH]: label },
    annotations: { [ANNOTATIONS.superseded]: annotation },
  };
  await api.patch(Pods, metadata, { metadata: change }).catch(ifAbsent);
}
