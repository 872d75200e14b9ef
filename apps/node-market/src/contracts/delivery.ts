import type { ComputeContractStatus, Winner } from '@ebbtide/sdk';

/** How long a call that got no answer may still be booting a guest. A Deno bidder boots one for every call. */
const SETTLE_MS = { go: 3_000, deno: 30_000 };
const UNANSWERED_LIMIT_MS = 60_000;
const RECEIPT_LIMIT_MS = 300_000;

/** What to do about an accept that was sent, and for which no receipt has been found. */
export function nextDelivery(
  { firstAt, lastAt, acknowledged }: NonNullable<ComputeContractStatus['delivery']>,
  dialect: Winner['endpoint']['dialect'],
  now: number,
): 'send' | 'wait' | 'give-up' {
  // Only a bidder that drops repeats answers without a receipt.
  if (acknowledged) return now - Date.parse(firstAt) < RECEIPT_LIMIT_MS ? 'send' : 'give-up';
  if (now - Date.parse(lastAt) < SETTLE_MS[dialect]) return 'wait';
  // Our own downtime is no reason to give up on a bidder that was asked only once.
  return lastAt !== firstAt && now - Date.parse(firstAt) >= UNANSWERED_LIMIT_MS ? 'give-up' : 'send';
}
