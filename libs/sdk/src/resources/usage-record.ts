import * as z from 'zod';
import { did, id, name, time } from './fields';
import type { Resource } from './kind';

export const KEPT_MONTHS = 24;

const month = z.object({
  month: z.string().describe('As 2026-01, in UTC.'),
  nodeSeconds: z.number(),
  awakeSeconds: z.number(),
  cost: z.number().describe('In the unit of the shapes.'),
});

export const MAX_TIDE_POINTS = 200;

const point = z.object({
  at: time,
  awake: z.boolean(),
  demand: z.number().describe('The cores that its pods ask for.'),
  supply: z.number().describe('The cores of its nodes.'),
  nodes: z.int(),
  pricePerHour: z.number(),
});

export const usageRecordSpec = z.object({
  account: did,
  cluster: z.object({ name, id }),
  months: z.array(month).max(KEPT_MONTHS).describe('What has ended.'),
  awakeSince: time.optional(),
  tide: z
    .array(point)
    .max(MAX_TIDE_POINTS)
    .optional()
    .describe('Its changes. The briefest are dropped first.'),
  peakPricePerHour: z.number().optional(),
  nodes: z
    .array(z.object({ uid: z.string(), since: time, pricePerHour: z.number() }))
    .describe('The claims that still run up time.'),
  counted: z
    .array(z.string())
    .describe('The uids of the ended claims that are both counted and still there.'),
});

export type TidePoint = z.infer<typeof point>;
export type UsageMonth = z.infer<typeof month>;
export type UsageRecordSpec = z.infer<typeof usageRecordSpec>;
/** What one cluster has used. It is named by the cluster's id, and lasts as long as the account. */
export type UsageRecord = Resource<UsageRecordSpec>;
