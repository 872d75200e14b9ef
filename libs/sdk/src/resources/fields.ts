import * as z from 'zod';
import { DURATION_MAX_LENGTH, DURATION_PATTERN } from '../duration';
import { DID_PATTERN, ID_PATTERN, NAME_HINT, NAME_PATTERN } from '../names';

export const name = z.string().regex(NAME_PATTERN, `must be ${NAME_HINT}`);
export const did = z.string().regex(DID_PATTERN);
export const id = z.string().regex(ID_PATTERN);
export const minor = z.string().regex(/^1\.[1-9]\d{1,2}$/);
export const time = z.string().meta({ format: 'date-time' });

export const quantity = z
  .string()
  .max(64)
  .regex(/^\+?(\d+\.?\d*|\.\d+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?\d{1,2})?$/);

export const duration = z.string().max(DURATION_MAX_LENGTH).regex(new RegExp(DURATION_PATTERN));

const range = z
  .string()
  .regex(/^\d{1,3}(\.\d{1,3}){3}\/\d\d$/)
  .max(18);
export const network = z.object({ pods: range, services: range, nodes: range });

export const clusterRef = z.object({ namespace: name, name, id });
export const recordRef = z.object({ uri: z.string(), cid: z.string() });

export const step = z.object({
  step: z.enum(['rfp', 'bid', 'accept', 'receipt', 'joined', 'ready']),
  at: time,
});

export const endpoint = z
  .object({ url: z.string(), dialect: z.enum(['go', 'deno']) })
  .optional()
  .describe('Where the bidder takes calls. It is absent if the bidder is reached through records alone.');

export const winner = z.object({
  bidder: z.string(),
  bid: recordRef,
  endpoint,
  issuer: z.string().describe("The issuer of the guest's workload token."),
  subject: z.string(),
});

export const passedOver = z.object({
  bidder: z.string(),
  kind: z
    .enum(['priced', 'refused', 'other'])
    .describe('`refused` means that the bid was accepted, but the bidder sent no receipt.'),
  reason: z.string(),
  bid: z.string().optional().describe('The at-uri of the bid record.'),
  unheard: flag("The account's PDS seems to be on no stream that the bidder follows."),
});

/** An optional boolean field. */
export function flag(description: string): z.ZodOptional<z.ZodBoolean> {
  return z.boolean().optional().describe(description);
}

/** Marks a list whose items are owned and merged one by one. */
export function keyedBy(key: string): Record<string, unknown> {
  return { 'x-kubernetes-list-type': 'map', 'x-kubernetes-list-map-keys': [key] };
}

export const immutable = {
  'x-kubernetes-validations': [{ rule: 'self == oldSelf', message: 'cannot change' }],
};
