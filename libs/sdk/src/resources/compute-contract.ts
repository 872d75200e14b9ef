import * as z from 'zod';
import { clusterRef, did, endpoint, flag, name, passedOver, recordRef, step, time, winner } from './fields';
import type { Resource } from './kind';
import { nodeClaimSpec } from './node-claim';

/** The size of a VM, in the units of the compute market's records. */
export const vmSize = z.object({
  cpus: z.int().min(1),
  mem: z.string(),
  disk: z.string(),
  expiresAt: time.optional(),
});

export const computeContractSpec = z.object({
  cluster: clusterRef,
  account: did,
  claim: z.object({
    name,
    uid: z.string(),
    spec: nodeClaimSpec.optional().describe('A copy, for adopting the node if the NodeClaim disappears.'),
  }),
  role: z.string(),
  size: vmSize,
});

export const computeContractStatus = z.object({
  phase: z
    .enum(['Requesting', 'Bidding', 'Accepting', 'Active', 'Declined', 'Failed', 'Terminated'])
    .meta({ default: 'Requesting' }),
  message: z.string().optional(),
  vm: recordRef.optional(),
  rfp: recordRef.optional(),
  winner: winner.optional().describe('The winning bid. It is stored before the accept record is written.'),
  passedOver: z.array(passedOver).optional(),
  accept: recordRef.optional(),
  delivery: z
    .object({ firstAt: time, lastAt: time, acknowledged: z.boolean().optional() })
    .optional()
    .describe(
      'When the accept was sent to the bidder. It is stored before each call or write that may boot a guest.',
    ),
  doubts: z
    .array(z.object({ bidder: z.string(), endpoint, accept: recordRef, until: time }))
    .optional()
    .describe(
      'Accepts that were sent but never confirmed. The bidder may be running a guest for each of them.',
    ),
  receipt: recordRef.optional(),
  released: flag('The guest has been released. The resource remains only to track the accepts in `doubts`.'),
  expiresAt: time.optional().describe("The requested end, or an earlier one from the bidder's receipt."),
  guest: z
    .object({ network: z.string().optional(), hostKeys: z.array(z.string()).optional() })
    .optional()
    .describe("The guest's details, as reported by the bidder."),
  steps: z.array(step).optional(),
});

export type Winner = z.infer<typeof winner>;
export type ComputeContractSpec = z.infer<typeof computeContractSpec>;
export type ComputeContractStatus = z.infer<typeof computeContractStatus>;

export interface ComputeContract extends Resource<ComputeContractSpec> {
  status: ComputeContractStatus;
}
