import * as z from 'zod';
import { VOLUME_HANDLE_PATTERN } from '../volumes';
import { clusterRef, did, flag, id, immutable, name, time } from './fields';
import type { Resource } from './kind';

const attachment = z.object({
  id: id.describe('A random id. A mount that was made under another id is never served again.'),
  node: z.string().max(253).describe("The Node's name."),
  nodeClaim: z.string().max(64).describe("The NodeClaim uid in that node's tunnel certificate."),
  since: time,
});

export const volumeSpec = z.object({
  cluster: clusterRef.meta(immutable),
  account: did.meta(immutable),
  handle: z
    .string()
    .max(40)
    .regex(VOLUME_HANDLE_PATTERN)
    .meta(immutable)
    .describe("The `csi.volumeHandle` of the tenant's PersistentVolume."),
  size: z.int().min(1).describe('The requested size in bytes.'),
  claim: z
    .object({ namespace: name, name: z.string().max(253) })
    .optional()
    .describe('The PersistentVolumeClaim that it is bound to, or was last bound to.'),
  attachment: attachment.optional().describe('The one node that may read and write it.'),
  lastAttachment: attachment
    .optional()
    .describe(
      'While detached, the previous attachment. Nothing has written since, so its node can reuse the id.',
    ),
  transfers: z
    .record(z.string(), time)
    .optional()
    .describe("The backups and restores that need the volume's server, each with its expiry time."),
});

export const volumeStatus = z.object({
  capacity: z.int().optional().describe('The approved size in bytes, which counts against the quota.'),
  refusal: z.string().optional().describe('Why `spec.size` was not approved.'),
  created: flag(
    'Whether the disk image has been created. Once true, a missing image is reported as a problem, and is never recreated.',
  ),
  usedBytes: z.int().optional().describe('The disk space that the image used when it was last measured.'),
  server: z
    .object({
      host: z.string(),
      port: z.int(),
      size: z.int().describe('The size of the image that it serves.'),
      attachment: id.optional().describe('The attachment that it serves.'),
    })
    .optional()
    .describe("The volume's NBD server, while it runs."),
  problem: z
    .object({
      reason: z.enum(['ImageMissing', 'DiskFull', 'DiskFailing', 'ServerFailing']),
      message: z.string(),
    })
    .optional()
    .describe("Why the volume can't be read or written at present."),
});

export type VolumeAttachment = z.infer<typeof attachment>;
export type VolumeSpec = z.infer<typeof volumeSpec>;
export type VolumeStatus = z.infer<typeof volumeStatus>;
export type VolumeProblem = NonNullable<VolumeStatus['problem']>;

/** One durable volume. It lives in the namespace of its cluster. */
export interface Volume extends Resource<VolumeSpec> {
  status: VolumeStatus;
}
