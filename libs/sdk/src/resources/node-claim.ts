import * as z from 'zod';
import { clusterRef, did, minor, name, passedOver, step, time, winner } from './fields';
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
  expiresAt: time.optional().describe('When its contract is asked to end.'),
  version: minor.optional().describe('The Kubernetes minor of its kubelet.'),
  nodeGeneration: z.int().optional().describe("Its cluster's node generation when it was claimed."),
  zone: z.string().optional().describe('Only a bidder of this zone is asked.'),
  replaces: z.array(name).optional().describe('The nodes whose work it is to take over.'),
  adopts: z.string().optional().describe('The uid of the vanished claim under which its node was rented.'),
});

export const nodeClaimStatus = z.object({
  phase: z
    .enum(['Pending', 'Running', 'Draining', 'Declined', 'Failed', 'Lost', 'Released'])
    .meta({ default: 'Pending' }),
  message: z.string().optional().describe('Why the claim waits, is draining, or ended.'),
  bidder: z.string().optional(),
  winner: winner
    .optional()
    .describe('A copy, from which a contract that was removed by force is taken up again.'),
  passedOver: z.array(passedOver).optional(),
  nodeExpiry: z
    .int()
    .optional()
    .describe('When its contract ends, in Unix seconds. Known from the receipt on.'),
  steps: z.array(step).optional(),
  records: z
    .array(z.string())
    .optional()
    .describe("The at-uris of its contract's records, in the order they were written."),
  key: z.string().optional().describe('The fingerprint of the one key that joined.'),
  hardware: z
    .object({ cpu: z.int(), memory: z.int() })
    .optional()
    .describe('What the guest said it has: thousandths of a core, and bytes.'),
  undersized: z.boolean().optional().describe('The guest was smaller than its shape.'),
  agentLog: z
    .object({ at: time, lines: z.array(z.string()) })
    .optional()
    .describe("The guest's last log lines, until its Node is Ready."),
  drain: z
    .object({
      mode: z.enum(['IfEmpty', 'Evict', 'Deadline', 'Force']),
      since: time,
      atOnce: z.boolean().optional(),
      unmountingSince: time
        .optional()
        .describe('Since when only its durable volumes, or the pods of a forced drain, have kept it.'),
    })
    .optional()
    .describe('How its pods are dealt with. `Deadline` deletes them, and `Force` does not wait for them.'),
  kept: z
    .object({ reason: z.string(), until: time })
    .optional()
    .describe('Why its last drain failed, and when another may start.'),
  teardown: z
    .enum(['Started', 'Done'])
    .optional()
    .describe('Once it has started, the node is never put back in service.'),
  unhealthy: z.boolean().optional().describe('It was released because its Node stopped being Ready.'),
  fault: z
    .object({ reason: z.string(), since: time })
    .optional()
    .describe("Why its Node, though Ready, can't start pods. It is due for replacement."),
  releaseOverdue: z
    .boolean()
    .optional()
    .describe('The bidder has not confirmed the release in time, and is still being asked.'),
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
