import * as z from 'zod';
import { clusterRef, did, step, time } from './fields';
import type { Resource } from './kind';
import { shapeSchema } from './shape';

export const nodeClaimSpec = z.object({
  cluster: clusterRef,
  account: did,
  sequence: z.int().min(1).describe("Counts the cluster's claims, in the order they were made."),
  shape: shapeSchema,
  address: z.string().describe("The node's address inside the cluster."),
  podCidr: z.string(),
  reason: z.string().describe('Why the node was wanted.'),
});

export const nodeClaimStatus = z.object({
  phase: z
    .enum(['Pending', 'Running', 'Draining', 'Declined', 'Failed', 'Lost', 'Released'])
    .meta({ default: 'Pending' }),
  message: z.string().optional().describe('Why the claim waits, is draining, or ended.'),
  bidder: z.string().optional(),
  steps: z.array(step).optional(),
  records: z
    .array(z.string())
    .optional()
    .describe("The at-uris of its contract's records, in the order they were written."),
  key: z.string().optional().describe('The fingerprint of the one key that joined.'),
  teardown: z
    .enum(['Started', 'Done'])
    .optional()
    .describe('Once it has started, the node is never put back in service.'),
  unhealthy: z.boolean().optional().describe('It was released because its Node stopped being Ready.'),
  releaseOverdue: z
    .boolean()
    .optional()
    .describe('The bidder has not confirmed the release in time, and is still being asked.'),
  endedAt: time.optional(),
});

export type Step = z.infer<typeof step>;
export type NodeClaimSpec = z.infer<typeof nodeClaimSpec>;
export type NodeClaimStatus = z.infer<typeof nodeClaimStatus>;
export type ClaimPhase = NodeClaimStatus['phase'];

export interface NodeClaim extends Resource<NodeClaimSpec> {
  status: NodeClaimStatus;
}
