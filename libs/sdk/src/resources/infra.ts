import * as z from 'zod';
import { vmSize } from './compute-contract';
import { clusterRef, did, keyedBy, name } from './fields';
import type { Resource } from './kind';

const entry = z.object({
  claimUid: z.string(),
  node: z.object({ name, shape: name }),
  contract: vmSize,
  secrets: z
    .object({ role: z.string() })
    .optional()
    .describe('The role whose workload token may join as this node. An adopted node has none.'),
});

export const infraSpec = z.object({
  cluster: clusterRef,
  account: did,
  entries: z.array(entry).meta(keyedBy('claimUid')),
});

export type InfraEntry = z.infer<typeof entry>;
export type InfraSpec = z.infer<typeof infraSpec>;
export type Infra = Resource<InfraSpec>;
