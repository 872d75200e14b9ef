import * as z from 'zod';
import { clusterRef, did, endpoint, name, passedOver, recordRef, step, time, winner } from './fields';
import type { Resource } from './kind';
import { nodeClaimSpec } from './node-claim';

/** In the market's own units. */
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
    spec: nodeClaimSpec.optional().describe('A copy, from which its node can be adopted.'),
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
  winner: winner.optional().describe('Recorded before the accept is written.'),
  passedOver: z.array(passedOver).optional(),
  accept: recordRef.optional(),
  delivery: z
    .object({ firstAt: time, lastAt: time, acknowledged: z.boolean().optional() })
    .optional()
    .describe('When the accept was sent. Recorded before each call that may boot a guest.'),
  doubts: z
    .array(z.object({ bidder: z.string(), endpoint, accept: recordRef, until: time }))
    .optional()
    .describe(
      'Accepts that were sent and not answered, under which a guest may run that we know nothing of.',
    ),
  receipt: recordRef.optional(),
  released: z
    .boolean()
    .optional()
    .describe('Its own guest has been given back. It stays only for its doubts.'),
  expiresAt: time.optional().describe('As asked, or sooner if the receipt says so.'),
  guest: z
    .object({ network: z.string().optional(), hostKeys: z.array(z.string()).optional() })
    .optional()
    .describe('What the bidder reported of the guest.'),
  steps: z.array(step).optional(),
});

export type Winner = z.infer<typeof winner>;
export type ComputeContractSpec = z.infer<typeof computeContractSpec>;
export type ComputeContractStatus = z.infer<typeof computeContractStatus>;

export interface ComputeContract extends Resource<ComputeContractSpec> {
  status: ComputeContractStatus;
}
