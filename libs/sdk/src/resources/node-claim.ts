import * as z from 'zod';
import { clusterRef, did, flag, minor, name, network, passedOver, step, time, winner } from './fields';
import type { Resource } from './kind';
import { shapeSchema } from './shape';

export const nodeClaimSpec = z.object({
  cluster: clusterRef,
  account: did,
  sequence: z.int().min(1).describe("Numbers the cluster's NodeClaims in the order of their creation."),
  shape: shapeSchema,
  address: z.string().describe("The node's address inside the cluster."),
  podCidr: z.string(),
  network: network.optional().describe("A copy of the Cluster's ranges."),
  reason: z.string().describe('Why the node was requested.'),
  expiresAt: time.optional().describe("The requested end of the node's contract."),
  version: minor.optional().describe("The Kubernetes minor version of the node's kubelet."),
  nodeGeneration: z.int().optional().describe("The Cluster's node generation when this was created."),
  zone: z.string().optional().describe('If set, only a bidder in this zone is asked to bid.'),
  replaces: z.array(name).optional().describe('The nodes that this node replaces.'),
  adopts: z.string().optional().describe('The uid of the deleted NodeClaim that first rented the node.'),
});

export const nodeClaimStatus = z.object({
  phase: z
    .enum(['Pending', 'Running', 'Draining', 'Declined', 'Failed', 'Lost', 'Released'])
    .meta({ default: 'Pending' }),
  message: z.string().optional().describe('Why the NodeClaim is pending, is draining, or has ended.'),
  bidder: z.string().optional(),
  winner: winner
    .optional()
    .describe('A copy of the winning bid, used to restore the ComputeContract if it is force-deleted.'),
  passedOver: z.array(passedOver).optional(),
  nodeExpiry: z
    .int()
    .optional()
    .describe("When the contract ends, in Unix seconds. It is set once the bidder's receipt arrives."),
  steps: z.array(step).optional(),
  records: z
    .array(z.string())
    .optional()
    .describe("The at-uris of the contract's market records, in the order they were written."),
  key: z.string().optional().describe("The fingerprint of the guest's public key. No other key can join."),
  hardware: z
    .object({ cpu: z.int(), memory: z.int() })
    .optional()
    .describe('The CPU in millicores and the memory in bytes that the guest reported.'),
  undersized: flag('The guest was smaller than its shape.'),
  unsupportedArchitecture: z
    .string()
    .optional()
    .describe("The guest's CPU architecture, if the installation has no node bundle for it."),
  joinRefusal: z
    .object({ at: time, reason: z.string() })
    .optional()
    .describe('Why the last workload token was not accepted, until a guest has joined.'),
  agentLog: z
    .object({ at: time, lines: z.array(z.string()) })
    .optional()
    .describe("The guest's last log lines, until its Node is Ready."),
  agentFailure: z
    .object({ at: time, message: z.string() })
    .optional()
    .describe("The last failure that the guest's agent reported. The agent may have recovered since."),
  drain: z
    .object({
      mode: z.enum(['IfEmpty', 'Evict', 'Deadline', 'Force', 'Hibernate']),
      since: time,
      atOnce: z.boolean().optional(),
      unmountingSince: time
        .optional()
        .describe('Since when only volume unmounts, or the pods of a forced drain, have delayed release.'),
    })
    .optional()
    .describe(
      'How the node is drained. `Deadline` deletes its pods, `Force` does not wait for them, and `Hibernate` stops those with volumes last.',
    ),
  kept: z
    .object({ reason: z.string(), until: time })
    .optional()
    .describe('Why the last drain failed, and when the next may start.'),
  teardown: z
    .enum(['Started', 'Done'])
    .optional()
    .describe('Once it has started, the node is never put back in service.'),
  unhealthy: flag('It was released because its Node stopped being Ready.'),
  fault: z
    .object({ reason: z.string(), since: time })
    .optional()
    .describe("Why the Node can't start pods although it is Ready. Such a node is replaced."),
  releaseOverdue: flag(
    'The bidder has not confirmed the release in time. The request is still being retried.',
  ),
  endedAt: time.optional(),
});

export type PassedOver = z.infer<typeof passedOver>;
export type Step = z.infer<typeof step>;
export type NodeClaimSpec = z.infer<typeof nodeClaimSpec>;
export type NodeClaimStatus = z.infer<typeof nodeClaimStatus>;
export type ClaimPhase = NodeClaimStatus['phase'];

export interface NodeClaim extends Resource<NodeClaimSpec> {
  status: NodeClaimStatus;
}
