import { ANNOTATIONS, type KubeObject } from '@ebbtide/sdk';
import type { Deployment, ReplicaSet, StatefulSet } from 'kubernetes-types/apps/v1';
import type { CronJob, Job } from 'kubernetes-types/batch/v1';
import { controllerOf, nameOf, namespaceOf } from './objects';
import { isFinished, isMirrorPod } from './predicates';
import type { Pod } from './trimmed-pod';

/** The objects must have `kind` set. */
export type Workload = Deployment | ReplicaSet | StatefulSet | Job | CronJob;

/**
 * What a pod means for scaling. Only `demand` makes a node be rented or kept. A `daemon` runs only because its node
 * exists. A `not-demand` pod is annotated `ebbtide.dev/not-demand`: it uses a node's resources, but keeps no node.
 */
export type Role = 'finished' | 'daemon' | 'not-demand' | 'demand';

interface RolesInput {
  workloads?: readonly Workload[];
  namespaces?: readonly KubeObject[];
  /** While this is not empty, the pods that are annotated `not-demand` count as demand. */
  unreconciled?: readonly unknown[];
}

const MAX_OWNERS = 4;

/** Finds each pod's owners, and classifies the pod by whether it needs a node. */
export class Roles {
  private readonly workloads: Map<string, Workload>;
  private readonly markedNamespaces: Set<string | undefined>;
  private readonly anyMarked: boolean;
  private readonly operatorsAreNeeded: boolean;

  constructor({ workloads = [], namespaces = [], unreconciled = [] }: RolesInput) {
    this.workloads = new Map(
      workloads.map((workload) => [`${workload.kind ?? ''}/${nameOf(workload)}`, workload]),
    );
    this.markedNamespaces = new Set(namespaces.filter(isMarked).map(({ metadata }) => metadata?.name));
    this.anyMarked = workloads.some(isMarked);
    this.operatorsAreNeeded = unreconciled.length > 0;
  }

  of(pod: Pod): Role {
    if (isFinished(pod)) return 'finished';
    if (controllerOf(pod)?.kind === 'DaemonSet' || isMirrorPod(pod)) return 'daemon';
    return !this.operatorsAreNeeded && this.isMarked(pod) ? 'not-demand' : 'demand';
  }

  isMarked(pod: Pod): boolean {
    return (
      isMarked(pod) ||
      this.markedNamespaces.has(namespaceOf(pod)) ||
      (this.anyMarked && this.ownersOf(pod).some(isMarked))
    );
  }

  /** The pod's controller, that object's controller, and so on, as far as they are known. */
  ownersOf(pod: Pod): Workload[] {
    const owners: Workload[] = [];
    while (owners.length < MAX_OWNERS) {
      const reference = controllerOf(owners.at(-1) ?? pod);
      const owner =
        reference && this.workloads.get(`${reference.kind}/${namespaceOf(pod)}/${reference.name}`);
      if (!owner) break;
      owners.push(owner);
    }
    return owners;
  }
}

function isMarked({ metadata }: KubeObject): boolean {
  const mark = metadata?.annotations?.[ANNOTATIONS.notDemand];
  return mark !== undefined && mark !== 'false';
}
