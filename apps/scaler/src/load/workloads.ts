import {
  controllerOf,
  createdAt,
  findCondition,
  isFinished,
  nameOf,
  namespaceOf,
  Roles,
  type Pod,
  type PodSpec,
  type Workload,
} from '@ebbtide/pods';
import {
  isDeleting,
  type KubeObject,
  type RunState,
  type WorkloadList,
  type WorkloadReport,
} from '@ebbtide/sdk';
import type { DaemonSet } from 'kubernetes-types/apps/v1';
import { blockedOf } from '../findings/blocked';
import { bounded, type Bounds } from '../findings/findings';
import { byUrgency, isReady, stateOfPod } from './pod-state';
import type { Snapshot } from './snapshots';

/** The longest kind, name or image that is reported. */
const MAX_NAME = 253;

/** A topmost controller with everything below it, or a pod without a controller. */
interface Family extends Pick<WorkloadReport, 'kind' | 'namespace' | 'name'> {
  /** Undefined for a pod, and for a controller of a kind that the scaler does not watch. */
  head?: Workload | DaemonSet;
  /** A Deployment's ReplicaSets, or a CronJob's Jobs. */
  children: Workload[];
  pods: Pod[];
}

/** Each workload with its state. Those that need attention come first, so that the bounds never hide them. */
export function workloadListOf(snapshot: Snapshot, bounds: Bounds): WorkloadList {
  const blocked = new Map(
    blockedOf(snapshot, [], { served: [] }, snapshot.warnings).map(({ object, reason }) => [object, reason]),
  );
  const key = ({ namespace, name, kind }: WorkloadReport): string => `${namespace} ${name} ${kind}`;
  const reports = familiesOf(snapshot)
    .map((family) => reportOf(family, snapshot, blocked))
    .sort((a, b) => byUrgency(a, b) || (key(a) < key(b) ? -1 : 1));
  const { shown = [], more } = bounded(reports, bounds);
  return { items: shown, more };
}

function familiesOf({ pods, workloads, daemonSets }: Snapshot): Family[] {
  const roles = new Roles({ workloads });
  const families = new Map<string, Family>();
  const familyOf = (object: KubeObject, ownKind: string): Family => {
    const top = roles.ownersOf(object as Pod).at(-1);
    const { kind, name } = controllerOf(top ?? object) ?? {
      kind: top?.kind ?? ownKind,
      name: (top ?? object).metadata?.name ?? '',
    };
    const namespace = namespaceOf(object);
    const key = `${kind}/${namespace}/${name}`;
    const family = families.get(key) ?? { kind, namespace, name, children: [], pods: [] };
    families.set(key, family);
    return family;
  };
  for (const set of daemonSets)
    familyOf({ metadata: { ...set.metadata, ownerReferences: [] } }, 'DaemonSet').head = set;
  for (const workload of workloads) {
    const family = familyOf(workload, workload.kind ?? '');
    if (controllerOf(workload)) family.children.push(workload);
    else family.head = workload;
  }
  for (const pod of pods) familyOf(pod, 'Pod').pods.push(pod);
  return [...families.values()];
}

function reportOf(family: Family, snapshot: Snapshot, blocked: Map<string, string>): WorkloadReport {
  const { kind, namespace, name, head, children } = family;
  const pods = family.pods.filter((pod) => !isFinished(pod));
  const ready = pods.filter(isReady).length;
  const wanted = wantedBy(head) ?? pods.length;
  const refusal = [...(head ? [head] : []), ...children]
    .map((each) => blocked.get(`${each.kind ?? ''} ${nameOf(each)}`))
    .find(Boolean);
  // A pod that ends in a rollout, or after scaling down, says nothing about the workload that stays.
  const staying = pods.filter((pod) => !isDeleting(pod));
  const telling = staying.length > 0 || wantedBy(head) ? staying : pods;
  const [worst] = telling.map((pod) => stateOfPod(pod, snapshot)).sort(byUrgency);

  const state = (): RunState => {
    if (head && isDeleting(head)) return { health: 'starting', state: 'Terminating' };
    if (worst?.health === 'failing') return worst;
    if (refusal) return { health: 'failing', state: 'Blocked', reason: refusal };
    if (worst?.health === 'starting') return worst;
    if (ready < wanted)
      return { health: 'starting', state: 'Pending', reason: 'Its controller is creating pods.' };
    return worst ?? withoutPods(family, snapshot);
  };
  const short = (text: string): string => text.slice(0, MAX_NAME).toWellFormed();
  const image = (templateOf(head) ?? family.pods[0]?.spec)?.containers[0]?.image;
  return {
    kind: short(kind),
    namespace,
    name: short(name),
    image: image && short(image),
    ready,
    wanted,
    ...state(),
  };
}

/** Undefined if the workload states no number of pods. */
function wantedBy(head: Family['head']): number | undefined {
  if (head?.kind === 'DaemonSet') return head.status?.desiredNumberScheduled ?? 0;
  return head?.kind === 'Deployment' || head?.kind === 'StatefulSet' || head?.kind === 'ReplicaSet'
    ? (head.spec?.replicas ?? 1)
    : undefined;
}

function templateOf(head: Family['head']): PodSpec | undefined {
  const spec = head?.spec;
  return spec && ('jobTemplate' in spec ? spec.jobTemplate.spec : spec)?.template?.spec;
}

/** The state of a workload that has no unfinished pod, and lacks none. */
function withoutPods({ head, children, pods }: Family, snapshot: Snapshot): RunState {
  const newest = <T extends KubeObject>(all: T[]): T | undefined =>
    all.toSorted((a, b) => createdAt(a) - createdAt(b)).at(-1);
  const lastPod = newest(pods);
  if (head?.kind === 'DaemonSet')
    return { health: 'idle', state: 'NoNodes', reason: 'No node suits it, and a DaemonSet rents none.' };
  if (head?.kind === 'CronJob') {
    if (head.spec?.suspend) return { health: 'idle', state: 'Suspended' };
    const lastJob = newest(children);
    const failure = lastJob?.kind === 'Job' ? findCondition(lastJob, 'Failed') : undefined;
    return failure
      ? { health: 'failed', state: 'Failed', reason: `Its last Job failed. ${failure.message ?? ''}`.trim() }
      : { health: 'idle', state: 'Scheduled', reason: `Its schedule is ${head.spec?.schedule ?? ''}.` };
  }
  if (head?.kind === 'Job') {
    const failure = findCondition(head, 'Failed');
    if (failure) return { health: 'failed', state: 'Failed', reason: failure.message };
    if (findCondition(head, 'Complete')) return { health: 'idle', state: 'Completed' };
    if (head.spec?.suspend) return { health: 'idle', state: 'Suspended' };
    return lastPod?.status?.phase === 'Failed'
      ? { health: 'failing', state: 'BackOff', reason: 'Its last pod failed, and the Job will try again.' }
      : { health: 'starting', state: 'Pending' };
  }
  if (head) return { health: 'idle', state: 'ScaledToZero' };
  return lastPod ? stateOfPod(lastPod, snapshot) : { health: 'idle', state: 'NoPods' };
}
