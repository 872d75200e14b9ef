import type { NodeClaim } from '@ebbtide/sdk';
import type { Build, Crash, Instance } from '../runtime/runtime';
import type { Idle } from '../sleep/idleness';
import type { OwnStatus } from './status';

/** One attempt to bootstrap the tenant cluster, which also deletes revoked grants' ServiceAccounts. */
export interface BootstrapAttempt {
  at: number;
  generation: number;
  grants: string[];
  /** The number of consecutive failures. */
  failures: number;
  error?: string;
  revocation: { erased: number } | { error: string };
}

/** In-memory state of one running control plane. If it is lost, the timers that depend on it merely restart. */
export interface History {
  /** When its API server first answered, and its controllers were started. */
  readySince?: number;
  /** When the Cluster's spec last changed, or else when this replica first saw the control plane running. */
  changedAt: number;
  /** When the runtime replaced a control plane that had been ready, as after a pod eviction. */
  replacedAt?: number;
  bootstrap?: BootstrapAttempt;
}

/** The results of the steps taken so far in this reconcile. A field is absent if its step has not run. */
export interface Findings {
  /** Whether an API server that this service did not start serves this cluster at the address in its status. */
  unmanagedServer?: boolean;
  /** `true` if the control plane may start now, or else why it has to wait. */
  startSlot?: true | string;
  /** The message to report if the account's quota of awake clusters forbids a start. */
  overQuota?: string;
  announced?: true;
  startError?: string;
  ready?: boolean;
  backup?: 'running' | { name: string } | { error: string };
  idle?: Idle;
}

/** Everything that `nextStep` depends on, besides the Cluster. Times are milliseconds since the epoch. */
export interface Observed {
  now: number;
  url: string;
  addresses: Build['addresses'];
  /** How long the cluster must be idle before it sleeps. Infinity if it never sleeps. */
  sleepAfterMs: number;
  /** A hash of the cluster's uid and of the objects that the bootstrap would apply. */
  bootstrapDigest: string;
  claims: readonly NodeClaim[];
  /** Whether the runtime holds a program, a file or a port for it. */
  held: boolean;
  instance: Instance | undefined;
  crashes: Crash[];
  history: History;
  found: Findings;
}

export type Step =
  // These end the reconcile. With `inStartQueue`, the cluster keeps its start slot, or its place in the queue for one.
  | { do: 'wait'; until?: number; inStartQueue?: true }
  | { do: 'fail'; error: string }
  | { do: 'erase' }
  // These change state. `report` writes the status, and `announce` does so too but ignores a failure.
  | { do: 'report'; status: OwnStatus; ifUnchanged?: boolean }
  | { do: 'announce'; status: OwnStatus }
  | { do: 'start'; build: Build }
  | { do: 'start-controllers' }
  | { do: 'stop' }
  | { do: 'bootstrap' }
  | { do: 'back-up' }
  // These only gather findings.
  | { do: 'check-for-unmanaged-server' }
  | { do: 'acquire-start-slot' }
  | { do: 'probe' }
  | { do: 'check-idle' };
