import * as z from 'zod';

export const PROVIDER_PREFIX = 'ebbtide://';

export function providerId(clusterId: string, rentalUid: string): string {
  return `${PROVIDER_PREFIX}${clusterId}/${rentalUid}`;
}

const instance = z.object({
  name: z.string(),
  providerId: z.string(),
  address: z.string(),
  podCidr: z.string(),
  labels: z.record(z.string(), z.string()),
});

export const snapshotSchema = z.object({
  clusterId: z.string(),
  version: z.int(),
  instances: z.array(instance),
});

/** One node that a cluster holds, as its cloud provider describes it. */
export type Instance = z.infer<typeof instance>;

/** The complete list of a cluster's nodes. A snapshot with a higher version replaces one with a lower version. */
export type InstanceSnapshot = z.infer<typeof snapshotSchema>;
