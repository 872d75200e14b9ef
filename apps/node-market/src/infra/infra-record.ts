import { INFRA_COLLECTION } from '@ebbtide/authorization';
import type { Collection } from '@ebbtide/market';
import { GROUP, type Infra } from '@ebbtide/sdk';
import * as z from 'zod';

/** A finalizer that an Infra has from before its atproto record is written until that record is deleted. */
export const PUBLISHED = `${GROUP}/record`;

const schema = z.object({ format: z.int(), entries: z.array(z.looseObject({})) });

/** Keyed by the cluster's id. */
export const InfraRecords: Collection<z.infer<typeof schema>> = { nsid: INFRA_COLLECTION, schema };

export function isPublished({ metadata }: Infra): boolean {
  return metadata.finalizers?.includes(PUBLISHED) ?? false;
}

/** The record is public, so it holds only what other market records already reveal: no cluster, node or shape name. */
export function recordOf({ spec }: Infra): z.infer<typeof schema> {
  return { format: 1, entries: spec.entries.map(({ claimUid, contract }) => ({ claimUid, ...contract })) };
}
