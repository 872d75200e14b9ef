import { backoffMs, retrying } from '@ebbtide/concurrency';
import { GROUP } from '@ebbtide/sdk';
import type { Pod, Secret } from 'kubernetes-types/core/v1';
import type { KubeClient } from './client';
import { ifAbsent, ifConflict, KubeError } from './errors';
import { Pods, Secrets } from './kinds';
import { pathOf } from './paths';

/** The content of a pod's condition `DisruptionTarget`. */
export interface Disruption {
  reason: string;
  message: string;
  /** The current time. Kubernetes resets the condition of a pod that is still not deleted two minutes after it. */
  lastTransitionTime: string;
}

/** A Job counts a deleted pod as failed only if the pod has this finalizer. */
const JOB_TRACKING = 'batch.kubernetes.io/job-tracking';
/** With back-off, this many attempts take about a minute. */
const CREATE_ATTEMPTS = 12;
/** Labels a Secret that stores a pod with no controller while it is recreated. The value is the format's version. */
const [SAVED_POD, SAVED_FORMAT] = [`${GROUP}/saved-pod`, '1'];
/** Anyone who can write such a Secret can have any pod created, so it is in a namespace for administrators. */
const SAVED_POD_NAMESPACE = 'kube-system';

/**
 * Sets the pod's DisruptionTarget condition, as an eviction does, so that its controller does not count it as a
 * failure. A rejection by admission is ignored, because it must not keep a node rented.
 */
export async function markDisrupted(api: KubeClient, pod: Pod, disruption: Disruption): Promise<void> {
  const { metadata = {}, status } = pod;
  const wanted = { type: 'DisruptionTarget', status: 'True' };
  const isMarked = status?.conditions?.some((each) => each.type === wanted.type && each.status === 'True');
  if (isMarked || status?.phase === 'Succeeded' || status?.phase === 'Failed') return;
  const condition = { ...wanted, ...disruption };
  try {
    await api.call('PATCH', pathOf(Pods, metadata, 'status'), {
      body: { metadata: { uid: metadata.uid }, status: { conditions: [condition] } },
      contentType: 'application/strategic-merge-patch+json',
    });
  } catch (error) {
    if (!isRefusal(error)) throw error;
  }
}

/** Whether admission rejected a write, including because a webhook is unreachable, or the object no longer exists. */
export function isRefusal(error: unknown): boolean {
  if (!(error instanceof KubeError)) return false;
  return error.absent || [400, 403, 422].includes(error.status) || error.message.includes('webhook "');
}

/** For `catch`: turns what `isRefusal` accepts into undefined, and rethrows any other error. */
export function ifNotAdmitted(error: unknown): undefined {
  if (!isRefusal(error)) throw error;
}

/** Deletes a pod, ignoring any PodDisruptionBudget. */
export async function deletePod(
  api: KubeClient,
  pod: Pod,
  disruption: Disruption,
  gracePeriodSeconds?: number,
): Promise<void> {
  await markDisrupted(api, pod, disruption);
  await api.delete(Pods, pod.metadata ?? {}, gracePeriodSeconds);
}

/** False if the pod's author set `nodeName`, or if it has no controller and a finalizer would keep its name in use. */
export function canRecreate(pod: Pod): boolean {
  const { managedFields = [], finalizers = [] } = pod.metadata ?? {};
  return !JSON.stringify(managedFields).includes('"f:nodeName"') && !(isBare(pod) && finalizers.length > 0);
}

/** Reschedules a pod that never started. A pod's node can't be changed, so the pod is deleted and created again. */
export async function recreatePod(api: KubeClient, pod: Pod, disruption: Disruption): Promise<void> {
  const { metadata = {}, spec } = pod;
  const { namespace, name, labels, annotations, ownerReferences } = metadata;
  const copy = {
    metadata: { namespace, name, labels, annotations, ownerReferences },
    spec: spec && { ...spec, nodeName: undefined, ephemeralContainers: undefined },
  };
  const { finalizers = [], resourceVersion } = metadata;
  if (finalizers.includes(JOB_TRACKING)) {
    const others = finalizers.filter((each) => each !== JOB_TRACKING);
    await api.patch(Pods, metadata, { metadata: { resourceVersion, finalizers: others } });
  }
  if (!isBare(pod)) return deletePod(api, pod, disruption, 0);
  // No controller would recreate this pod, so before it is deleted, a copy is checked with a dry run and saved.
  await api.call('POST', `${pathOf(Pods, { namespace })}?dryRun=All`, { body: copy }).catch(ifConflict);
  const saved = {
    metadata: {
      namespace: SAVED_POD_NAMESPACE,
      name: `ebbtide-pod-${metadata.uid ?? ''}`,
      labels: { [SAVED_POD]: SAVED_FORMAT },
    },
    data: { pod: Buffer.from(JSON.stringify(copy)).toString('base64') },
  };
  await api.apply(Secrets, saved, 'ebbtide');
  // A delete request that returned an error may still have been applied.
  await deletePod(api, pod, disruption, 0).finally(() =>
    retrying(
      () => createSavedPod(api, saved),
      (_, failures) => failures < CREATE_ATTEMPTS && backoffMs(failures, 100, 10_000),
    ),
  );
}

/** Finishes each `recreatePod` that was interrupted. */
export async function createSavedPods(api: KubeClient): Promise<void> {
  const { items } = await api.list(Secrets, {
    namespace: SAVED_POD_NAMESPACE,
    labelSelector: `${SAVED_POD}=${SAVED_FORMAT}`,
  });
  await Promise.all(items.map((saved) => createSavedPod(api, saved)));
}

async function createSavedPod(api: KubeClient, { metadata = {}, data }: Secret): Promise<void> {
  const pod = JSON.parse(Buffer.from(data?.['pod'] ?? '', 'base64').toString()) as Pod;
  // Its namespace may have been deleted since.
  await api.create(Pods, pod).catch(ifAbsent).catch(ifConflict);
  await api.delete(Secrets, metadata);
}

function isBare({ metadata }: Pod): boolean {
  return !metadata?.ownerReferences?.some(({ controller }) => controller);
}
