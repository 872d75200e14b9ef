import { Is, IsLike, Optional } from '../payload';
import { ClusterAddress } from './accounts';

/** The limits of what is kept of a cluster's containers. */
export const KEPT_LOGS = {
  /** The last bytes of each run of a container. */
  containerBytes: 2 ** 20,
  clusterBytes: 64 * 2 ** 20,
  /** Runs of containers in one cluster. */
  clusterLogs: 2_000,
  /** The last runs of one container that restarts. */
  runs: 5,
  ageMs: 7 * 24 * 3_600_000,
  messageLength: 1_024,
} as const;

export const KEPT_LOG_ID_PATTERN = /^[0-9a-f]{32}$/;

export interface Workload {
  kind: string;
  name: string;
}

/** One run of one container, whose output is kept. */
export interface KeptLog {
  id: string;
  namespace: string;
  pod: string;
  podUid: string;
  podCreatedAt: string;
  /** The pod's controller, and then that one's, such as a Job and its CronJob. */
  owners: Workload[];
  node: string;
  container: string;
  /** The container's place in its pod. Init containers come first. */
  position: number;
  /** How often the container had been restarted before this run. */
  restart: number;
  /** `Waiting` has not started, for the given `reason`. `Unknown` lost its pod or node before its exit was reported. */
  state: 'Waiting' | 'Running' | 'Terminated' | 'Unknown';
  exitCode?: number;
  reason?: string;
  message?: string;
  startedAt?: string;
  finishedAt?: string;
  /** Whether its output was collected after the container had ended, so that the end is not missing. */
  complete: boolean;
  /** Whether earlier output was dropped. */
  truncated: boolean;
  bytes: number;
  /** When its output or state last changed. It is erased `KEPT_LOGS.ageMs` later. */
  updatedAt: string;
}

/** Each kind, with the other names that kubectl accepts for it. Plurals are accepted too. */
const KINDS = {
  Pod: ['po'],
  Job: [],
  CronJob: ['cj'],
  Deployment: ['deploy'],
  ReplicaSet: ['rs'],
  StatefulSet: ['sts'],
  DaemonSet: ['ds'],
};

export const WORKLOAD_HINT =
  "a pod's name, or KIND/NAME where KIND is job, cronjob, deploy, replicaset, statefulset, daemonset or pod";

/** Reads `KIND/NAME` or a pod's name. Returns undefined for anything else. */
export function parseWorkload(text: string): Workload | undefined {
  const [, word = 'pod', name] =
    /^(?:([a-zA-Z]+)(?:\.(?:apps|batch))?\/)?([a-z0-9][-a-z0-9.]{0,252})$/.exec(text) ?? [];
  const [kind] =
    Object.entries(KINDS).find(([full, short]) =>
      [full, `${full}s`, ...short].some((each) => each.toLowerCase() === word.toLowerCase()),
    ) ?? [];
  return kind && name ? { kind, name } : undefined;
}

export function belongsTo({ pod, owners }: KeptLog, { kind, name }: Workload): boolean {
  return kind === 'Pod' ? pod === name : owners.some((owner) => owner.kind === kind && owner.name === name);
}

export class KeptLogsQuery {
  /** By default, all namespaces. */
  @Optional()
  @IsLike(/^[a-z0-9][-a-z0-9]{0,62}$/, 'the name of a namespace')
  namespace?: string;

  /** `KIND/NAME`, or a pod's name. */
  @Optional()
  @Is(WORKLOAD_HINT, (value) => typeof value === 'string' && parseWorkload(value) !== undefined)
  workload?: string;
}

export class KeptLogAddress extends ClusterAddress {
  @IsLike(KEPT_LOG_ID_PATTERN, 'the id of a kept log') log!: string;
}
