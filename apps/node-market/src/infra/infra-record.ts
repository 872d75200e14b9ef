import { INFRA_COLLECTION } from '@ebbtide/authorization';
import type { Collection } from '@ebbtide/market';
import { GROUP, type Infra } from '@ebbtide/sdk';
import * as z from 'zod';

/** On an Infra from before its record is written, until that record has been deleted. */
export const PUBLISHED = `${GROUP}/record`;

const schema = z.object({ format: z.int(), entries: z.array(z.looseObject({})) });

/** Keyed by the cluster's id. */
export const InfraRecords: Collection<z.infer<typeof schema>> = { nsid: INFRA_COLLECTION, schema };

export function isPublished({ metadata }: Infra): boolean {
  return metadata.finalizers?.includes(PUBLISHED) ?? false;
}

/** Only what the market's own records tell anyway: no name of a cluster, node or shape. */
export function recordOf({ spec }: Infra): z.infer<typeof schema> {
  return { format: 1, entries: spec.entries.map(({ claimUid, contract }) => ({ claimUid, ...contract })) };
}
