import * as z from 'zod';
import { Invalid } from './errors';
import { NSID } from './nsid';

export interface Ref {
  uri: string;
  cid: string;
}

export type RecordValue = Record<string, unknown>;

export interface Stored<T> extends Ref {
  value: T;
}

export interface Collection<T> {
  nsid: string;
  schema: z.ZodType<T>;
}

const text = z.string().max(2_048);
export const refSchema = z.looseObject({ uri: text, cid: text });

/** Unknown fields are kept, because signatures cover them. */
function collection<S extends z.ZodRawShape>(
  nsid: string,
  fields: S,
): Collection<z.infer<z.ZodObject<S>> & RecordValue> {
  return { nsid, schema: z.looseObject(fields) as z.ZodType<z.infer<z.ZodObject<S>> & RecordValue> };
}

export const Offerings = collection(NSID.offering, {
  appliesTo: z.array(text),
  endpoints: z.array(z.looseObject({ kind: text, address: text })).optional(),
  endpointUrl: text.optional(),
  /** Not in the lexicon: the URLs of the streams that the bidder follows, or `pds` for each served account's own. */
  follows: z.array(text).optional().catch(undefined),
  /** Not in the lexicon: digests of the accounts that the bidder serves, and of those whose agents it serves. */
  serves: z
    .looseObject({ accounts: z.array(text), agentsOf: z.array(text) })
    .optional()
    .catch(undefined),
  maxCpus: z.int().optional(),
  maxMem: text.optional(),
  createdAt: text.optional(),
  refreshedAt: text.optional(),
  withdrawnAt: text.optional(),
});
export const Relays = collection(NSID.relays, { relays: z.array(text) });
/** A record's key is the DID that it vouches for or denounces. */
export const Vouches = collection(NSID.vouch, { kind: text.optional() });
export const Endorsements = collection(NSID.endorsement, { agent: text });
export const Associations = collection(NSID.association, { agent: text, expiresAt: text.optional() });
export const Heartbeats = collection(NSID.heartbeat, { offering: text, createdAt: text });
export const Vms = collection(NSID.vm, {
  role: z.string().min(1).max(256),
  kind: text.optional(),
  cpus: z.int().min(1).optional(),
  mem: text.optional(),
  disk: text.optional(),
  user_data: z.string().optional(),
  /** Not in the lexicon: the requester admits only one guest with a workload token, so a copy of it is worthless. */
  singleUseToken: z.boolean().optional().catch(undefined),
  expiresAt: text.optional(),
});
export const Rfps = collection(NSID.rfp, {
  payload: refSchema,
  submitBid: text.optional(),
  createdAt: text.optional(),
});
export const Bids = collection(NSID.bid, {
  rfp: refSchema,
  payload: refSchema,
  config: refSchema.optional(),
  bidConfig: refSchema.optional(),
});
export const FreeTerms = collection(NSID.freeTerms, { reason: text.optional() });
export const PricedTerms = collection(NSID.pricedTerms, {
  cost: z.number(),
  currency: text,
  frequency: text,
});
export const Configs = collection(NSID.config, { issuer_uri: text, subject: text });
export const Accepts = collection(NSID.accept, {
  rfp: refSchema,
  bid: refSchema,
  submitEvent: text.optional(),
});
export const Receipts = collection(NSID.receipt, {
  rfp: refSchema,
  bid: refSchema,
  accept: refSchema,
  cid: text,
  /** Not in the lexicon: a bidder that will end the guest sooner than was asked can say so here. */
  expiresAt: text.optional(),
});
export const Events = collection(NSID.event, { receipt: refSchema, payload: refSchema });
export const VmDeletes = collection(NSID.vmDelete, { reason: text });
export const VmTerminations = collection(NSID.vmTerminated, {
  reason: text,
  /** Not in the lexicon: the cause, for people. */
  message: text.optional().catch(undefined),
});
export const VmNetworks = collection(NSID.vmOnNetwork, { kind: text.optional(), address: text.optional() });
export const VmHostKeys = collection(NSID.vmHostKeys, {
  keys: z.array(z.looseObject({ fingerprint: text })),
});
export const KeyBindings = collection(NSID.keyBinding, { keyId: text, challenge: text });
export const RbacGrants = collection(NSID.rbac, {
  roles: z.record(
    z.string(),
    z.looseObject({ definition: z.looseObject({ iss: text, aud: text, sub: text }) }),
  ),
});

export type ValueOf<C> = C extends Collection<infer T> ? T : never;

export function strongRef({ uri, cid }: Ref): z.infer<typeof refSchema> {
  return { $type: 'com.atproto.repo.strongRef', uri, cid };
}

export function plainRef({ uri, cid }: Ref): Ref {
  return { uri, cid };
}

export function sameRef(a: Ref, b: Ref): boolean {
  return a.uri === b.uri && a.cid === b.cid;
}

export function parseAtUri(uri: string): { did: string; nsid: string; rkey: string } {
  const [, did, nsid, rkey] =
    /^at:\/\/(did:[a-z]+:[\w.:%-]+)\/([a-zA-Z0-9.-]+)\/([\w.:~-]{1,512})$/.exec(uri) ?? [];
  if (!did || !nsid || !rkey || rkey === '.' || rkey === '..')
    throw new Invalid(`${JSON.stringify(uri.slice(0, 256))} is not the at-uri of a record`);
  return { did, nsid, rkey };
}

/** The author is the DID in the at-uri. Any author that the record's own fields name is unverified. */
export function authorOf({ uri }: Pick<Ref, 'uri'>): string {
  return parseAtUri(uri).did;
}
