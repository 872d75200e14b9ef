import { DURATION_PATTERN, MAX_KEPT_BACKUPS, MAX_NODES_LIMIT, ESO_MODES, NAME_PATTERN } from '@ebbtide/sdk';
import { CATALOG, type SettingName } from '@ebbtide/settings';
import * as z from 'zod';

export const OCTET = '(25[0-5]|2[0-4]\\d|1\\d\\d|[1-9]?\\d)';

const duration = z.string().regex(new RegExp(DURATION_PATTERN));
export const positive = duration.regex(/[1-9]/);
/** Matches any number of minutes, hours or days, or at least 60 seconds. */
const minuteOrMore = duration.regex(/(^|[a-z])[1-9]\d*(\.\d+)?(d|h|m($|\d))|^([6-9]\d|[1-9]\d{2,})s$/);
const byteQuota = z.string().regex(/^([1-9]\d{0,5}[MG]i|[1-9]\d{0,2}Ti|1Pi)$/);
const range = (prefixes: string): z.ZodType =>
  z.string().regex(new RegExp(`^(${OCTET}\\.){3}0/(${prefixes})$`));
const whole = (min: number, max: number): z.ZodType => z.int().min(min).max(max);

/** The settings that can be given in the Helm value `settings`. The chart computes the others itself. */
const TUNABLES: Partial<Record<SettingName, z.ZodType>> = {
  logLevel: z.enum(['debug', 'info', 'warn', 'error']),
  leaseDurationMs: z.string().regex(/^(([2-9]|[1-9]\d|[1-5]\d\d|600)s|([1-9]|10)m)$/),
  // Matches the private address ranges that this setting allows.
  advertiseAddress: z
    .string()
    .regex(
      new RegExp(
        `^(10\\.126|100\\.(6[4-9]|[7-9]\\d|1[01]\\d|12[0-7])|172\\.(1[6-9]|2\\d|3[01])|192\\.168|198\\.1[89])(\\.${OCTET}){2}$`,
      ),
    ),
  podRange: range('12'),
  serviceRange: range('1[2-9]|2[0-4]'),
  nodeRange: range('16'),
  sleepAfterMs: z.union([z.literal('never'), duration.regex(/(^|[a-z])[1-9]\d*(\.\d+)?(d|h|s|m($|\d))/)]),
  wakeConcurrency: whole(1, 1_000),
  gcPercent: whole(5, 1_000),
  storeLimit: z.string().regex(/^(([89]|[1-9]\d{1,5})Mi|[1-9]\d{0,2}Gi|1Ti)$/),
  imageQuota: z.string().regex(/^([1-9]\d{0,5}Mi|[1-9]\d{0,2}Gi|1Ti)$/),
  backupEveryMs: z.union([z.literal(0), z.enum(['0', 'never']), minuteOrMore]),
  backupKeep: whole(1, MAX_KEPT_BACKUPS),
  esoNamespace: z.string().regex(NAME_PATTERN),
  esoDefault: z.enum(ESO_MODES),
  scaleHoldMs: z.union([z.literal(0), duration]),
  scaleMaxNodes: whole(1, MAX_NODES_LIMIT),
  nodeDisk: z.string().regex(/^((25[6-9]|2[6-9]\d|[3-9]\d\d|[1-9]\d{3,5})Mi|[1-9]\d{0,3}Gi)$/),
  scalePodsPerNode: whole(1, 1_000_000),
  quotaClusters: whole(0, 1_000_000),
  quotaAwakeClusters: whole(0, 1_000_000),
  quotaNodes: whole(0, 1_000_000),
  quotaPricePerHour: z.union([z.literal(0), z.number().min(0.001).max(999_999_999)]),
  quotaStorage: byteQuota,
  quotaVolumes: byteQuota,
  quotaRequestsPerSecond: whole(1, 1_000_000),
  connectionsPerAddress: whole(10, 1_000_000),
  refreshEveryMs: positive,
  lbPerAccount: whole(0, 10_000),
  ingressMaxBody: z.string().regex(/^([1-9]\d{0,5}[KM]i|[1-9]\d{0,2}Gi|1Ti)$/),
  domainCheckMs: positive,
  stunAddress: z.string().regex(/^[-a-z0-9.]+:[1-9]\d{0,4}$/),
  bidWindowMs: positive,
  preferenceWindowMs: z.union([z.literal(0), duration]),
  publishInfra: z.boolean(),
  releaseTimeoutMs: positive,
  nodeLifetimeMs: minuteOrMore,
  bootTimeoutMs: positive,
  joinGraceMs: positive,
  lossGraceMs: positive,
};

/** The schema of the Helm value `settings`. Its keys are the environment variables' names without `EBBTIDE_`. */
export function tunablesSchema(): z.ZodType {
  const fields = Object.entries(TUNABLES).map(
    ([name, schema]) =>
      [CATALOG[name as SettingName].variable.replace('EBBTIDE_', ''), schema.optional()] as const,
  );
  return z.strictObject(Object.fromEntries(fields));
}
