import { controllerOf, isFinished, MIRROR_ANNOTATION } from '@ebbtide/pods';
import type { PodSpec } from 'kubernetes-types/core/v1';
import { keyOf, type Maker } from './inventory';
import { kindOf } from './kinds';

const MADE_BY: Record<string, string[]> = {
  Pod: ['ReplicaSet', 'ReplicationController', 'StatefulSet', 'DaemonSet', 'Job'],
  ReplicaSet: ['Deployment'],
  Job: ['CronJob'],
};

/** Those that count by themselves. In a cluster's listing, a controller stands for all that it has made. */
export function topmost(makers: readonly Maker[]): Maker[] {
  const standing = new Set(
    makers
      .filter((maker) => !isSuspendedCronJob(maker) && !isOver(maker))
      .map(({ kind, object: { metadata } }) => keyOf(kind, metadata.namespace, metadata.name)),
  );
  return makers.flatMap((maker): Maker[] => {
    if (isOver(maker)) return [];
    const { namespace, labels } = maker.object.metadata;
    const owner = controllerOf(maker.object);
    if (!owner?.name || !kindOf(owner) || !MADE_BY[maker.kind]?.includes(owner.kind)) return [maker];
    const key = keyOf(owner.kind, namespace, owner.name);
    if (standing.has(key)) return [];

    // `kubectl get deployments,pods` leaves out the ReplicaSet between them.
    const suffix = `-${labels?.['pod-template-hash'] ?? ''}`;
    const deployment =
      owner.kind === 'ReplicaSet' && owner.name.endsWith(suffix) && owner.name.slice(0, -suffix.length);
    if (deployment && standing.has(keyOf('Deployment', namespace, deployment))) return [];

    if (owner.kind !== 'DaemonSet' || 'fault' in maker || maker.kind !== 'Pod') return [maker];
    // One of a DaemonSet's pods tells what it would put on every node.
    standing.add(key);
    const template = { metadata: maker.object.metadata, spec: unpinned(maker.object.spec) };
    const object = { metadata: { namespace, name: owner.name }, spec: { selector: {}, template } };
    return [{ kind: 'DaemonSet', object, where: maker.where }];
  });
}

function isSuspendedCronJob(maker: Maker): boolean {
  return !('fault' in maker) && maker.kind === 'CronJob' && maker.object.spec?.suspend === true;
}

/** Also a kubelet's own static pod, which stays with its node. */
function isOver(maker: Maker): boolean {
  const { deletionTimestamp, annotations } = maker.object.metadata;
  if (deletionTimestamp || annotations?.[MIRROR_ANNOTATION] !== undefined) return true;
  return !('fault' in maker) && maker.kind === 'Pod' && isFinished(maker.object);
}

/** The controller replaces the required node affinity of each pod with the name of its node. */
function unpinned(spec: PodSpec | undefined): PodSpec | undefined {
  const terms =
    spec?.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms;
  if (!spec || !terms?.some(({ matchFields }) => matchFields)) return spec;
  return { ...spec, affinity: { ...spec.affinity, nodeAffinity: undefined } };
}
