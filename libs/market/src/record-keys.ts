import { createHash } from 'node:crypto';
import { base58btc } from 'multiformats/bases/base58';
import { parseAtUri, type Ref } from './records';

// Record keys that both sides can compute, so that one read finds each answer and a repeated write creates no
// duplicate.

function hash(text: string, length: number): string {
  return createHash('sha256').update(text).digest('hex').slice(0, length);
}

export function bidKey(bidder: string, rfp: Ref): string {
  return `bid-${hash(`${bidder}\0${rfp.uri}#${rfp.cid}`, 20)}`;
}

export function receiptKey(accept: Ref): string {
  return `receipt-${hash(`${accept.uri}\n${accept.cid}`, 32)}`;
}

const EVENT_PREFIXES = { terminated: 'termination', onNetwork: 'onnetwork', hostKeys: 'hostkeys' };

export type EventKind = keyof typeof EVENT_PREFIXES;

export function eventKeys(kind: EventKind, receiptUri: string): { payload: string; event: string } {
  const [prefix, key] = [EVENT_PREFIXES[kind], `${kind}:${receiptUri}`];
  return {
    payload: `${prefix}-payload-${hash(key, 32)}`,
    event: `${prefix}-event-${hash(`event:${key}`, 32)}`,
  };
}

export function keyBindingKey(did: string, keyId: string): string {
  const digest = createHash('sha256').update(`${did}:${keyId}`).digest();
  return base58btc.baseEncode(digest.subarray(0, 24)).slice(0, 32);
}

export function rbacKey(acceptUri: string): string {
  return `node.${parseAtUri(acceptUri).rkey}`;
}
