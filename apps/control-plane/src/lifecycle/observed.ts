import type { NodeClaim } from '@ebbtide/sdk';
import type { Build, Crash, Instance } from '../runtime/runtime';
import type { Idle } from '../sleep/idleness';
import type { OwnStatus } from './status';

/** One try at the tenant bootstrap, which also settles revocations. */
export interface BootstrapAttempt {
  at: number;
  generation: number;
  grants: string[];
  /** In a row. */
  failures: number;
  error?: string;
  revocation: { erased: number } | { error: string };
}

/** What is remembered of one running control plane. Losing it only starts its clocks anew. */
export interface History {
  /** When its API server first answered, and its controllers were started. */
  readySince?: number;
  /** The last change of its Cluster's spec, or else when this gateway first saw it run. */
  changedAt: number;
  /** When the runtime replaced a control plane that had answered, as after an eviction. */
  replacedAt?: number;
  bootstrap?: BootstrapAttempt;
}

/** What the steps of this pass have found out. An absent field has not been asked for. */
export interface Findings {
  /** Whether the address in the status serves this cluster, although we run nothing there. */
  stranger?: boolean;
  /** `true`, or why it has to wait. */
  turn?: true | string;
  /** What its owner's quota says against a start. */
  overQuota?: string;
  announced?: true;
  startError?: string;
  ready?: boolean;
  backup?: 'running' | { name: string } | { error: string };
  idle?: Idle;
}

/** All that the next step depends on, beside the Cluster. Times are milliseconds since the epoch. */
export interface Observed {
  now: number;
  url: string;
  addresses: Build['addresses'];
  /** Infinity for never. */
  sleepAfterMs: number;
  /** Names this cluster and what the bootstrap would apply to it. */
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
  // These end a pass. `inLine` keeps its place in the line of starts, or its turn.
  | { do: 'wait'; until?: number; inLine?: true }
  | { do: 'fail'; error: string }
  | { do: 'erase' }
  // These change something.
  | { do: 'report'; status: OwnStatus; ifUnchanged?: boolean }
  | { do: 'announce'; status: OwnStatus }
  | { do: 'start'; build: Build }
  | { do: 'start-controllers' }
  | { do: 'stop' }
  | { do: 'bootstrap' }
  | { do: 'back-up' }
  // These find something out.
  | { do: 'look-for-stranger' }
  | { do: 'take-turn' }
  | { do: 'probe' }
  | { do: 'check-idle' };
