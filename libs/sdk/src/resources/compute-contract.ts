import * as z from 'zod';
import { clusterRef, did, name, recordRef, step } from './fields';
import type { Resource } from './kind';

/** In the market's own units. */
export const vmSize = z.object({ cpus: z.int().min(1), mem: z.string(), disk: z.string() });

export const computeContractSpec = z.object({
  cluster: clusterRef,
  account: did,
  claim: z.object({ name, uid: z.string() }),
  role: z.string(),
  size: vmSize,
});

const winner = z.object({
  bidder: z.string(),
  bid: recordRef,
  endpoint: z.object({ url: z.string(), dialect: z.enum(['go', 'deno']) }),
  issuer: z.string().describe("Who signs the guest's workload token."),
  subject: z.string(),
});

export const computeContractStatus = z.object({
  phase: z
    .enum(['Requesting', 'Bidding', 'Accepting', 'Active', 'Declined', 'Failed', 'Terminated'])
    .meta({ default: 'Requesting' }),
  message: z.string().optional(),
  vm: recordRef.optional(),
  rfp: recordRef.optional(),
  winner: winner.optional().describe('Recorded before the accept is written.'),
  refusals: z
    .array(z.object({ bidder: z.string(), reason: z.string() }))
    .optional()
    .describe('The bidders that bid, and then refused the accept.'),
  accept: recordRef.optional(),
  receipt: recordRef.optional(),
  steps: z.array(step).optional(),
});

export type Winner = z.infer<typeof winner>;
export type ComputeContractSpec = z.infer<typeof computeContractSpec>;
export type ComputeContractStatus = z.infer<typeof computeContractStatus>;

export interface ComputeContract extends Resource<ComputeContractSpec> {
  status: ComputeContractStatus;
}
