import { ANNOTATIONS } from '@ebbtide/sdk';
import type { Pod } from 'kubernetes-types/core/v1';

const DO_NOT_DISRUPT: Record<string, string> = {
  [ANNOTATIONS.doNotDisrupt]: 'true',
  'karpenter.sh/do-not-disrupt': 'true',
  'cluster-autoscaler.kubernetes.io/safe-to-evict': 'false',
};

export function podName({ metadata }: Pod): string {
  return `${metadata?.namespace ?? 'default'}/${metadata?.name}`;
}

/** Why a pod is not moved off its node for anything but the node's deadline, if it is not. */
export function whyPinned(pod: Pod): string | undefined {
  const { annotations = {}, ownerReferences = [] } = pod.metadata ?? {};
  const mark = Object.keys(DO_NOT_DISRUPT).find((key) => annotations[key] === DO_NOT_DISRUPT[key]);
  if (mark) return `Pod ${podName(pod)} is annotated ${mark}.`;
  const controller = ownerReferences.find((owner) => owner.controller);
  if (!controller) return `No controller would remake pod ${podName(pod)}.`;
  if (controller.kind === 'Job') return `Pod ${podName(pod)} belongs to a Job, and would lose its work.`;
  return undefined;
}
