import { controllerOf, isFinished, isMirrorPod } from '@ebbtide/pods';
import type { PodSpec } from 'kubernetes-types/core/v1';
import { keyOf, type PodSource } from './inventory';
import { kindOf } from './kinds';

const MADE_BY: Record<string, string[]> = {
  Pod: ['ReplicaSet', 'ReplicationController', 'StatefulSet', 'DaemonSet', 'Job'],
  ReplicaSet: ['Deployment'],
  Job: ['CronJob'],
};

/** Drops the objects whose controller is also in the input, so that `kubectl get` output does not count a pod twice. */
export function topmost(podSources: readonly PodSource[]): PodSource[] {
  const present = new Set(
    podSources
      .filter((source) => !isSuspendedCronJob(source) && !isOver(source))
      .map(({ kind, object: { metadata } }) => keyOf(kind, metadata.namespace, metadata.name)),
  );
  return podSources.flatMap((source): PodSource[] => {
    if (isOver(source)) return [];
    const { namespace, labels } = source.object.metadata;
    const owner = controllerOf(source.object);
    if (!owner?.name || !kindOf(owner) || !MADE_BY[source.kind]?.includes(owner.kind)) return [source];
    const key = keyOf(owner.kind, namespace, owner.name);
    if (present.has(key)) return [];

    // `kubectl get deployments,pods` leaves out the ReplicaSet between them.
    const suffix = `-${labels?.['pod-template-hash'] ?? ''}`;
    const deployment =
      owner.kind === 'ReplicaSet' && owner.name.endsWith(suffix) && owner.name.slice(0, -suffix.length);
    if (deployment && present.has(keyOf('Deployment', namespace, deployment))) return [];

    if (owner.kind !== 'DaemonSet' || 'fault' in source || source.kind !== 'Pod') return [source];
    // Infer a DaemonSet that is not in the input from one of its pods.
    present.add(key);
    const template = { metadata: source.object.metadata, spec: unpinned(source.object.spec) };
    const object = { metadata: { namespace, name: owner.name }, spec: { selector: {}, template } };
    return [{ kind: 'DaemonSet', object, where: source.where }];
  });
}

function isSuspendedCronJob(source: PodSource): boolean {
  return !('fault' in source) && source.kind === 'CronJob' && source.object.spec?.suspend === true;
}

/** Whether it is finished or being deleted, or is a static pod, which stays with its node. */
function isOver(source: PodSource): boolean {
  const { metadata } = source.object;
  if (metadata.deletionTimestamp || isMirrorPod({ metadata })) return true;
  return !('fault' in source) && source.kind === 'Pod' && isFinished(source.object);
}

/** Removes the node affinity with which the DaemonSet controller ties each pod to its node. */
function unpinned(spec: PodSpec | undefined): PodSpec | undefined {
  const terms =
    spec?.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms;
  if (!spec || !terms?.some(({ matchFields }) => matchFields)) return spec;
  return { ...spec, affinity: { ...spec.affinity, nodeAffinity: undefined } };
}
