import { controllerOf, findCondition, nameOf, Roles, scratchPins, whyPinned } from '@ebbtide/pods';
import type { ClusterState } from '@ebbtide/planner';
import { isDeleting } from '@ebbtide/sdk';
import type { Job } from 'kubernetes-types/batch/v1';

export type Workloads = Pick<ClusterState, 'pods' | 'workloads' | 'namespaces' | 'volumeClaims' | 'volumes'>;

export interface Use {
  /** What a hibernation would destroy, as sentences. The cluster may hibernate only if there is none. */
  obstacles: string[];
  /** Whether any pod needs a node. */
  hasPods: boolean;
  /** The nodes on which such pods run. */
  busyNodes: Set<string | undefined>;
}

const MAX_OBSTACLES = 10;

/** Finds the use that happens inside a cluster. Requests and traffic are recorded by the gateway instead. */
export function useOf(cluster: Workloads): Use {
  const roles = new Roles(cluster);
  const scratch = scratchPins(cluster.volumeClaims, cluster.volumes);
  const jobs = (cluster.workloads ?? []).filter((each): each is Job => each.kind === 'Job').filter(isRunning);
  const jobUids = new Set(jobs.map(({ metadata }) => metadata?.uid));
  const pods = cluster.pods.filter((pod) => roles.of(pod) === 'demand');
  const obstacles = [
    ...jobs.map((job) => `Job ${nameOf(job)} has not finished.`),
    ...pods
      .filter((pod) => !isDeleting(pod) && !jobUids.has(controllerOf(pod)?.uid))
      .flatMap((pod) => whyPinned(pod) ?? []),
    // A scratch volume also protects the pod of a DaemonSet, and one that is annotated as not demand.
    ...cluster.pods.flatMap((pod) => (roles.of(pod) !== 'finished' && scratch.whyPinned(pod)) || []),
  ];
  return {
    obstacles: obstacles.slice(0, MAX_OBSTACLES),
    hasPods: pods.length > 0,
    busyNodes: new Set(pods.map(({ spec }) => spec?.nodeName)),
  };
}

/** A suspended Job runs again only after a request to the API, which wakes the cluster. */
function isRunning(job: Job): boolean {
  const hasEnded = findCondition(job, 'Complete') ?? findCondition(job, 'Failed');
  return !hasEnded && !job.spec?.suspend && !isDeleting(job);
}
