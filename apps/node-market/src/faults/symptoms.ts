import { createdAt } from '@ebbtide/pods';
import { ANNOTATIONS, isDeleting, timeOfStep, type NodeClaim } from '@ebbtide/sdk';
import type { Node, Pod, PodCondition } from 'kubernetes-types/core/v1';

/**
 * How long a pod may have no sandbox before a probe pod is created on its node, and how long the probe pod may then
 * take.
 */
export const SANDBOX_TIMEOUT_MS = 60_000;
/** A kubelet reports pressure for 5 minutes after it has evicted the pod that caused it. */
export const CONDITION_TIMEOUT_MS = 420_000;
export const MAX_REPLACEMENTS_IN_A_ROW = 3;
const DAY_MS = 86_400_000;

/** The scheduler keeps every pod off a node that has one of these. */
const BLOCKING_CONDITIONS = ['DiskPressure', 'PIDPressure', 'NetworkUnavailable'];
/** Every sandbox runs this image, so a node that works has it. */
const PROBE_IMAGE = 'ebbtide.local/pause:1';
const PROBE_PREFIX = 'ebbtide-probe-';

export function blockingConditionOf({ status }: Node): string | undefined {
  return status?.conditions?.find((each) => BLOCKING_CONDITIONS.includes(each.type) && each.status === 'True')
    ?.type;
}

/**
 * The cause may lie in the pod, such as a missing ConfigMap or a forbidden sysctl. Only a probe pod shows whether it is
 * the node.
 */
export function lacksSandbox(pod: Pod): boolean {
  return pod.status?.phase === 'Pending' && !isDeleting(pod) && !sandboxOf(pod);
}

function sandboxOf({ status }: Pod): PodCondition | undefined {
  return status?.conditions?.find(
    (each) => each.type === 'PodReadyToStartContainers' && each.status === 'True',
  );
}

/** A pod that asks for nothing, so that only its node can keep it from starting. */
export function probeFor(node: string): Pod {
  return {
    metadata: {
      namespace: 'kube-system',
      name: PROBE_PREFIX + node,
      annotations: { [ANNOTATIONS.notDemand]: 'true' },
    },
    spec: {
      nodeName: node,
      restartPolicy: 'Never',
      automountServiceAccountToken: false,
      enableServiceLinks: false,
      tolerations: [{ operator: 'Exists' }],
      containers: [
        { name: 'probe', image: PROBE_IMAGE, imagePullPolicy: 'Never', command: ['/bin/sh', '-c', ':'] },
      ],
    },
  };
}

export function isProbe({ metadata }: Pod): boolean {
  return metadata?.namespace === 'kube-system' && (metadata.name?.startsWith(PROBE_PREFIX) ?? false);
}

/** Whether another pod got a networked sandbox after the probe pod was created. If so, the node is only slow. */
export function startedAnySince(probe: Pod, pods: readonly Pod[]): boolean {
  return pods.some(
    (pod) =>
      !pod.spec?.hostNetwork && Date.parse(sandboxOf(pod)?.lastTransitionTime ?? '') >= createdAt(probe),
  );
}

/**
 * The length of the run of faulty nodes, within the last day, that led up to this one. Each node in the run was
 * requested after the previous one was found faulty.
 */
export function faultsInARowBefore(claim: NodeClaim, claims: readonly NodeClaim[], now: number): number {
  const foundAt = ({ status }: NodeClaim): number => Date.parse(status.fault?.since ?? '');
  const [previous] = claims
    .filter((other) => other.spec.sequence < claim.spec.sequence && now - foundAt(other) < DAY_MS)
    // `creationTimestamp` has whole seconds.
    .filter((other) => foundAt(other) < createdAt(claim) + 1_000)
    .sort((a, b) => b.spec.sequence - a.spec.sequence);
  if (!previous) return 0;
  const hasHealthyBetween = claims.some(
    (other) =>
      other.spec.sequence < claim.spec.sequence &&
      createdAt(other) >= foundAt(previous) &&
      timeOfStep(other.status, 'ready') !== undefined &&
      !other.status.fault,
  );
  return hasHealthyBetween ? 0 : 1 + faultsInARowBefore(previous, claims, now);
}
