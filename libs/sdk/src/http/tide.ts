import { IsText } from '../payload';
import type { Cluster } from '../resources/cluster';
import type { TidePoint } from '../resources/usage-record';
import type { UsageFigures } from './accounts';

/** Thousandths of a core, and bytes. */
export interface Amounts {
  cpu: number;
  memory: number;
}

export interface NodeLoad {
  node: string;
  allocatable: Amounts;
  requested: Amounts;
  pods: ({ pod: string; phase: string } & Amounts)[];
  /** How many are left out, to keep the answer short. */
  morePods?: number;
}

/** A cluster over time, and what runs on it now. */
export interface Tide {
  /** Oldest first. Each holds until the next. */
  points: TidePoint[];
  /** By the gateway's clock. */
  now: string;
  /** From this time until now. */
  since: string;
  used: UsageFigures;
  /** What its nodes have cost an hour at most. */
  peakPricePerHour: number;
  /** The first 100. Absent while the scaler can't see the cluster. */
  nodes?: NodeLoad[];
}

export class PlanRequest {
  /** YAML or JSON. */
  @IsText(60_000) manifests!: string;
}

export interface Estimate {
  nodes: { shape: string; pricePerHour: number; pods: string[] }[];
  unplaced: { pod: string; reason: string }[];
  pricePerHour: number;
  /** Of input that may not be what was meant. */
  notes: string[];
}

/** One line of an account's event stream. `claims` and `installation` only say that something is worth reading again. */
export type AccountChange =
  | { type: 'cluster'; cluster: Cluster }
  | { type: 'gone'; id: string }
  /** Every cluster has been sent once. */
  | { type: 'synced' }
  | { type: 'claims'; id: string }
  /** For the operator: some account, cluster or claim. */
  | { type: 'installation' };
