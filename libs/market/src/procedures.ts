import * as z from 'zod';
import { NSID } from './nsid';
import { refSchema, type Offerings, type ValueOf } from './records';

export interface Procedure<In, Out> {
  nsid: string;
  input: z.ZodType<In>;
  output: z.ZodType<Out>;
  /** The fragment of the audience, in the Go dialect. */
  service: '#pdr_temp_market' | '#pdr_temp_compute_event';
  /** The record that the call is about. Only its author may call. */
  subject(input: In): string;
}

/**
 * The address at which a peer accepts calls. The market's protocol has two dialects, named after its Go and Deno implementations. They
 * differ in how a token names the peer, and in how records are keyed and signed.
 */
export interface Endpoint {
  url: string;
  dialect: 'go' | 'deno';
}

const text = z.string().max(2_048);
const reply = { ok: z.boolean().optional(), error: text.optional() };
const pushed = refSchema.extend({ record: z.unknown() });

function procedure<In, Out>(definition: Procedure<In, Out>): Procedure<In, Out> {
  return definition;
}

export const SubmitRfp = procedure({
  nsid: NSID.submitRfp,
  service: '#pdr_temp_market',
  input: z.object({ rfpUri: text, rfpCid: text }),
  output: z.object({
    ...reply,
    declined: z.object({ kind: text, reason: text }).optional(),
    bidUri: text.optional(),
    bidCid: text.optional(),
  }),
  subject: ({ rfpUri }) => rfpUri,
});

export const SubmitBid = procedure({
  nsid: NSID.submitBid,
  service: '#pdr_temp_market',
  input: pushed,
  output: z.object(reply),
  subject: ({ uri }) => uri,
});

export const SubmitAccept = procedure({
  nsid: NSID.submitAccept,
  service: '#pdr_temp_market',
  input: z.object({ acceptUri: text, acceptCid: text }),
  output: z.object({
    ...reply,
    id: text.optional(),
    uri: text.optional(),
    cid: text.optional(),
    submitEvent: text.optional(),
  }),
  subject: ({ acceptUri }) => acceptUri,
});

export const SubmitEvent = procedure({
  nsid: NSID.submitEvent,
  service: '#pdr_temp_compute_event',
  input: pushed,
  output: z.object(reply),
  subject: ({ uri }) => uri,
});

export type InputOf<P> = P extends Procedure<infer In, unknown> ? In : never;
export type OutputOf<P extends { output: z.ZodType }> = z.infer<P['output']>;

export function endpointOf(offering: ValueOf<typeof Offerings>): Endpoint | undefined {
  const address = offering.endpoints?.find(({ kind }) => kind === 'https')?.address;
  if (address) return { url: address, dialect: 'go' };
  return offering.endpointUrl ? { url: offering.endpointUrl, dialect: 'deno' } : undefined;
}
