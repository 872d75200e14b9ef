import type { ComputeContract, NodeClaimStatus } from '@ebbtide/sdk';
import type { NodeView } from '../nodeclaims/node-observer';
import type { Graces } from './liveness';

export interface Observed extends Graces {
  cluster: 'in-service' | 'off' | 'deleting';
  /** Set if the cluster's owner may no longer rent nodes. */
  blockedReason?: string;
  contract: ComputeContract | undefined;
  /** Whether the NodeClaim still has a contract or an entry in the Infra. */
  rented: boolean;
  node: NodeView;
  /**
   * Since when the gateway and the cluster's API server have been reachable without a break. Undefined until verified.
   */
  connectedSince?: number;
  /**
   * How far this process's clock is ahead of the gateway's, once verified. Timestamps from other hosts look that much
   * older.
   */
  clockSkewMs?: number;
  releaseTimeoutMs: number;
  now: number;
}

export type NextStep =
  | { do: 'wait'; until?: number }
  | { do: 'record'; status: NodeClaimStatus; until?: number }
  | { do: 'cordon' | 'uncordon'; then: NextStep }
  | { do: 'remove-node'; then: NodeClaimStatus }
  | { do: 'verify-connection' | 'drain' | 'delete' | 'remove-finalizer' };
