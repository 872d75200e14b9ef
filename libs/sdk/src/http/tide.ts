import { IsText } from '../payload';
import type { Cluster } from '../resources/cluster';
import type { TidePoint } from '../resources/usage-record';
import type { RunState, WorkloadList } from '../resources/workloads';
import type { UsageFigures } from './accounts';

/** CPU in millicores, and memory in bytes. */
export interface Amounts {
  cpu: number;
  memory: number;
}

export interface NodeLoad {
  node: string;
  state?: 'Starting' | 'Ready' | 'NotReady' | 'Cordoned' | 'Draining';
  allocatable: Amounts;
  requested: Amounts;
  /** Those that need attention come first. Only the first few have a `reason`. */
  pods: ({ pod: string; phase: string } & Amounts & Partial<RunState>)[];
  /** How many pods are left out, to keep the response short. */
  morePods?: number;
}

/** A cluster over time, and what runs on it now. */
export interface Tide {
  /** Oldest first. Each point's values apply until the next point. */
  points: TidePoint[];
  /** The current time on the gateway's clock. */
  now: string;
  /** The start of the period that `used` covers, which ends now. */
  since: string;
  used: UsageFigures;
  /** The highest total hourly price that the cluster's nodes have had. */
  peakPricePerHour: number;
  /** The first 100 nodes. Absent while the scaler is not watching the cluster. */
  nodes?: NodeLoad[];
  /** The first 200 workloads. Absent while the scaler is not watching the cluster, whose status then has the last seen. */
  workloads?: WorkloadList;
}

export class PlanRequest {
  /** YAML or JSON. */
  @IsText(60_000) manifests!: string;
}

export interface Estimate {
  nodes: { shape: string; pricePerHour: number; pods: string[] }[];
  unplaced: { pod: string; reason: string }[];
  pricePerHour: number;
  /** Warnings about input that may be a mistake. */
  notes: string[];
}

/** One line of an account's event stream. `claims` and `installation` only tell the client to fetch again. */
export type AccountChange =
  | { type: 'cluster'; cluster: Cluster }
  | { type: 'gone'; id: string }
  /** Every cluster has been sent once. */
  | { type: 'synced' }
  | { type: 'claims'; id: string }
  /** Sent when the caller's own account changes, and to the operator when any account, cluster or NodeClaim does. */
  | { type: 'installation' };
