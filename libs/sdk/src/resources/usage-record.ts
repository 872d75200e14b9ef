import * as z from 'zod';
import { did, id, name, time } from './fields';
import type { Resource } from './kind';

export const KEPT_MONTHS = 24;

const month = z.object({
  month: z.string().describe('The month in UTC, such as 2026-01.'),
  nodeSeconds: z.number(),
  awakeSeconds: z.number(),
  cost: z.number().describe("The cost, in the unit of the shapes' prices."),
});

export const MAX_TIDE_POINTS = 200;

const point = z.object({
  at: time,
  awake: z.boolean(),
  demand: z.number().describe("The CPU cores that the cluster's pods request."),
  supply: z.number().describe("The CPU cores of the cluster's nodes."),
  nodes: z.int(),
  pricePerHour: z.number(),
});

export const usageRecordSpec = z.object({
  account: did,
  cluster: z.object({ name, id }),
  months: z.array(month).max(KEPT_MONTHS).describe('Monthly totals of the usage that has ended.'),
  awakeSince: time.optional(),
  tide: z
    .array(point)
    .max(MAX_TIDE_POINTS)
    .optional()
    .describe('The history of demand and nodes. When it is full, the shortest-lived points are dropped.'),
  peakPricePerHour: z.number().optional(),
  nodes: z
    .array(z.object({ uid: z.string(), since: time, pricePerHour: z.number() }))
    .describe('The NodeClaims that are still accruing usage.'),
  counted: z
    .array(z.string())
    .describe('The uids of ended NodeClaims that still exist and are already included in `months`.'),
});

export type TidePoint = z.infer<typeof point>;
export type UsageMonth = z.infer<typeof month>;
export type UsageRecordSpec = z.infer<typeof usageRecordSpec>;
/** What one cluster has used. It is named by the cluster's id, and lasts as long as the account. */
export type UsageRecord = Resource<UsageRecordSpec>;
