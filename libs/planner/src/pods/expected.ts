import {
  controllerOf,
  createdAt,
  findCondition,
  isFinished,
  namespaceOf,
  type Pod,
  type Workload,
} from '@ebbtide/pods';
import { isBreak, type Work } from '@ebbtide/time-slices';
import type { Job } from 'kubernetes-types/batch/v1';
import type { ClusterState } from '../state';
import { missingNames, withDurableVolumes } from './ordinals';
import { Quotas } from './quotas';
import { Storage } from './storage';
import { Volumes } from './volumes';

/** For this long after its newest pod, a controller is assumed to be creating more. */
const ACTIVE_MS = 120_000;
const MAX_EXPECTED = 20_000;
const JOB_CONTROLLER = 'kubernetes.io/job-controller';

export interface Expected {
  pods: Pod[];
  /** The pods whose controller already has a pending pod. Nodes are rented for these. The others only reserve room. */
  urgent: Set<Pod>;
  requeueAt?: number;
}

/**
 * The pods that controllers are about to create. Each is a copy of its controller's newest pod, which has passed
 * admission. So it has its defaults, and no pods are expected from a controller that a policy rejects.
 */
export function* expectedPods(state: ClusterState, now: number): Work<Expected> {
  const expected: Expected = { pods: [], urgent: new Set() };
  const making = state.workloads?.filter((workload) => wantedBy(workload) > 0) ?? [];
  if (making.length === 0) return expected;
  const made = Map.groupBy(
    state.pods.filter((pod) => !isFinished(pod)),
    (pod) => controllerOf(pod)?.uid,
  );
  let quotas: Quotas | undefined;
  let storage: Storage | undefined;
  const volumes = new Volumes(state);
  for (const [step, workload] of making.entries()) {
    if (isBreak(step)) yield;
    const pods = made.get(workload.metadata?.uid ?? '') ?? [];
    // A StatefulSet recreates a pod only once the old one is gone, so the new one can use the old one's room.
    const live = pods.filter(
      ({ metadata }) => !metadata?.deletionTimestamp || workload.kind === 'StatefulSet',
    );
    const missing = Math.min(wantedBy(workload) - live.length, MAX_EXPECTED - expected.pods.length);
    if (missing <= 0 || live.length === 0) continue;
    const newest = live.reduce((a, b) => (createdAt(b) > createdAt(a) ? b : a));
    const waiting = live.filter(({ spec, metadata }) => !spec?.nodeName && !metadata?.deletionTimestamp);
    const waits = new Set(waiting.map((pod) => waitOf(pod, volumes)));
    // Further pods would be blocked by their volumes too.
    if (waits.size === 1 && waits.has('volume')) continue;
    const urgent = waits.has('node');
    const lapsesAt = (createdAt(newest) || 0) + ACTIVE_MS;
    if (!urgent && lapsesAt <= now) continue;
    if (!urgent) expected.requeueAt = Math.min(lapsesAt, expected.requeueAt ?? lapsesAt);
    quotas ??= yield* Quotas.after(state.quotas ?? [], state.pods);
    const spec = newest.spec && {
      ...newest.spec,
      nodeName: undefined,
      volumes: newest.spec.volumes?.filter(({ name }) => !ownVolumes(workload).includes(name)),
    };
    const metadata = { ...newest.metadata, namespace: namespaceOf(workload), uid: undefined };
    const allowed = quotas.takeCopies({ metadata, spec: newest.spec }, missing);
    // A StatefulSet's pods need their real names, since those decide which PersistentVolumeClaims they get.
    const set = workload.kind === 'StatefulSet' && ownVolumes(workload).length > 0 ? workload : undefined;
    const names = set && missingNames(set, live);
    for (let index = live.length; index < live.length + allowed; index++) {
      if (isBreak(index)) yield;
      const name = names?.next().value ?? `${workload.metadata?.name ?? ''}-${index}`;
      const copy = { metadata: { ...metadata, name }, spec };
      const pod = set ? withDurableVolumes(copy, set, (storage ??= new Storage(state))) : copy;
      expected.pods.push(pod);
      if (urgent) expected.urgent.add(pod);
    }
  }
  return expected;
}

/**
 * The workloads whose pods can't be predicted yet: their controller has not observed them, or a Job is in back-off. No
 * node is rented for them, but the control plane must stay up.
 */
export function awaitingController({ workloads = [], pods }: ClusterState): Workload[] {
  const owners = new Set(pods.filter((pod) => !isFinished(pod)).map((pod) => controllerOf(pod)?.uid));
  return workloads.filter((workload) => {
    if (workload.metadata?.deletionTimestamp) return false;
    if (workload.kind === 'Job') {
      const { startTime, active = 0, failed = 0 } = workload.status ?? {};
      const isOurs = (workload.spec?.managedBy ?? JOB_CONTROLLER) === JOB_CONTROLLER;
      const isDue = !startTime || active + failed > 0;
      return isOurs && isDue && parallelismOf(workload) > 0 && !owners.has(workload.metadata?.uid);
    }
    if (workload.kind !== 'Deployment' && workload.kind !== 'ReplicaSet' && workload.kind !== 'StatefulSet')
      return false;
    const isSeen = (workload.status?.observedGeneration ?? 0) >= (workload.metadata?.generation ?? 0);
    return !isSeen && workload.spec?.replicas !== 0;
  });
}

/** How many pods a Job runs at once, from now on. */
export function parallelismOf({ spec, status }: Job): number {
  const over = status?.conditions?.some(
    ({ type, status: holds }) => holds === 'True' && type !== 'Suspended',
  );
  const succeeded = (status?.succeeded ?? 0) + (status?.uncountedTerminatedPods?.succeeded?.length ?? 0);
  if (over || spec?.suspend || (spec?.completions === undefined && succeeded > 0)) return 0;
  return Math.max(0, Math.min(spec?.parallelism ?? 1, (spec?.completions ?? Infinity) - succeeded));
}

/** How many pods a workload should have. Deployments and CronJobs count through their ReplicaSets and Jobs. */
function wantedBy(workload: Workload): number {
  if (workload.metadata?.deletionTimestamp) return 0;
  if (workload.kind === 'Job') return parallelismOf(workload);
  if (workload.kind !== 'ReplicaSet' && workload.kind !== 'StatefulSet') return 0;
  return findCondition(workload, 'ReplicaFailure') ? 0 : (workload.spec?.replicas ?? 1);
}

function ownVolumes(workload: Workload): (string | undefined)[] {
  return workload.kind === 'StatefulSet'
    ? (workload.spec?.volumeClaimTemplates ?? []).map(({ metadata }) => metadata?.name)
    : [];
}

function waitOf(pod: Pod, volumes: Volumes): 'volume' | 'provisioning' | 'node' {
  try {
    const { obstacle, provisioning } = volumes.of(pod);
    return obstacle ? 'volume' : provisioning ? 'provisioning' : 'node';
  } catch {
    // A pod that can't be parsed is not used as a template for expected pods.
    return 'volume';
  }
}
