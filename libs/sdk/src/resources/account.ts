import * as z from 'zod';
import { ROLES } from '../constants';
import { did, duration, flag, id, immutable, keyedBy, name, quantity, time } from './fields';
import type { Resource } from './kind';

/** The limit on sign-ins, and on named tokens. One more sign-in revokes the oldest; one more named token is rejected. */
export const MAX_TOKENS = 50;
/** The limit on the clusters that one narrow token names. */
export const MAX_TOKEN_CLUSTERS = 20;
export const AUTHORIZATION_STATES = ['Valid', 'Lapsed', 'Withdrawing', 'None'] as const;

const count = z.int().min(0).max(1_000_000);

const quotas = z.object({
  clusters: count.optional(),
  awakeClusters: count.optional(),
  nodes: count.optional(),
  pricePerHour: z.number().min(0).optional().describe("The limit on its nodes' total hourly price."),
  storage: quantity.optional().describe("The limit on the total etcd usage of the account's clusters."),
  volumes: quantity.optional().describe("The limit on the total size of the account's durable volumes."),
  requestsPerSecond: count.min(1).optional().describe('The request rate limit, for each gateway replica.'),
});

const token = z.object({
  id,
  name: name.optional().describe('The name of a named token. A sign-in has none.'),
  link: flag('If true, it can only be exchanged for a sign-in to the console.'),
  createdAt: time,
  expiresAt: time,
});

const scope = z.object({
  role: z.enum(ROLES),
  clusters: z
    .array(name)
    .max(MAX_TOKEN_CLUSTERS)
    .optional()
    .describe("The clusters that it was created for. Access comes from a grant with the token's id in each."),
  ownClusters: z
    .object({ prefix: z.string().max(64), maxTtl: duration })
    .optional()
    .describe('It may create clusters whose names start with `prefix`, and that last at most `maxTtl`.'),
});

const narrowToken = z.object({ id, name, createdAt: time, expiresAt: time, scope });

export const accountSpec = z.object({
  did: did.meta(immutable),
  handle: z.string().max(253).optional().describe('The handle at the last sign-in, for display only.'),
  admitted: flag("Whether the account may sign in. If absent, the installation's admission settings decide."),
  suspended: flag("If true, the account's nodes are released, and it loses access to every cluster."),
  associated: flag('Whether the account asked the operator to endorse it to bidders.'),
  quotas: quotas.optional().describe("Overrides of the installation's default quotas."),
  tokens: z
    .array(token)
    .max(2 * MAX_TOKENS)
    .meta(keyedBy('id'))
    .optional()
    .describe("The account's valid tokens. Removing one revokes it."),
  narrowTokens: z
    .array(narrowToken)
    .max(MAX_TOKENS)
    .meta(keyedBy('id'))
    .optional()
    .describe(
      'The valid tokens that have a scope. They are listed apart, so that a version without scopes refuses them.',
    ),
});

export const accountStatus = z.object({
  authorization: z.enum(AUTHORIZATION_STATES).optional().describe('Whether nodes can be rented in its name.'),
  authorizationExpiresAt: time
    .optional()
    .describe('When its PDS is expected to end a valid OAuth authorisation.'),
  associated: flag("Whether the operator's repository may hold its endorsement."),
  creating: z
    .record(z.string(), time)
    .optional()
    .describe('Quota reservations of clusters that are being created, each with its expiry time.'),
});

export type Quotas = z.infer<typeof quotas>;
export type QuotaName = keyof Quotas;
export type AccountToken = z.infer<typeof token>;
export type NarrowToken = AccountToken & z.infer<typeof narrowToken>;
export type TokenScope = z.infer<typeof scope>;
export type AuthorizationState = (typeof AUTHORIZATION_STATES)[number];
export type AccountSpec = z.infer<typeof accountSpec>;
export type AccountStatus = z.infer<typeof accountStatus>;

/** An Account is in the operator's namespace, and has the same name as the account's own namespace. */
export interface Account extends Resource<AccountSpec> {
  status: AccountStatus;
}

/** The start of every message about an exceeded quota, such as "The account's quota for awake clusters is 5". */
export function overQuota(name: QuotaName, limit: number | string): string {
  return `The account's quota for ${name.replace(/[A-Z]/g, ' $&').toLowerCase()} is ${limit}`;
}
