import type { ComputeContract, NodeClaimStatus } from '@ebbtide/sdk';
import type { NodeView } from '../nodeclaims/node-observer';
import type { Graces } from './liveness';

export interface Observed extends Graces {
  cluster: 'in-service' | 'off' | 'deleting';
  /** Why its owner may hold no node, if so. */
  blockedReason?: string;
  contract: ComputeContract | undefined;
  /** Whether the claim still has a contract or an entry in the Infra. */
  rented: boolean;
  node: NodeView;
  /** Since when our own path to the cluster's nodes has been up. Undefined until it has been checked. */
  connectedSince?: number;
  /** How far our clock is ahead of the gateway's, once the path has been checked. Others' stamps seem that much older. */
  clockSkewMs?: number;
  releaseTimeoutMs: number;
  now: number;
}

export type NextStep =
  | { do: 'wait'; until?: number }
  | { do: 'record'; status: NodeClaimStatus; until?: number }
  | { do: 'verify-connection' }
  | { do: 'cordon' | 'uncordon'; then: NextStep }
  | { do: 'drain' }
  | { do: 'remove-node'; then: NodeClaimStatus }
  | { do: 'delete' }
  | { do: 'remove-finalizer' };
