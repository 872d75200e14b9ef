import type { Endpoint } from '@ebbtide/market';
import type { ComputeContractStatus } from '@ebbtide/sdk';

/**
 * How long after an unanswered call the bidder may still be booting a guest. A Deno-dialect bidder boots one for every
 * call.
 */
const SETTLE_MS = { go: 3_000, deno: 30_000 };
export const UNANSWERED_LIMIT_MS = 60_000;
const RECEIPT_LIMIT_MS = 300_000;
/** How long to keep checking for a receipt from a bidder that was given up on. */
export const LATE_RECEIPT_MS = 600_000;
/**
 * How long to keep checking for a second receipt after a call was repeated. The first call's receipt can be as late as
 * any other.
 */
export const SECOND_RECEIPT_MS = { go: 2 * SETTLE_MS.go, deno: LATE_RECEIPT_MS };

/** Decides what to do about an accept that was sent, when its receipt is absent or could not be read. */
export function nextDelivery(
  { firstAt, lastAt, acknowledged }: NonNullable<ComputeContractStatus['delivery']>,
  dialect: Endpoint['dialect'],
  receipt: 'absent' | 'unknown',
  now: number,
): 'send' | 'wait' | 'give-up' {
  const elapsed = now - Date.parse(firstAt);
  if (acknowledged) return elapsed < RECEIPT_LIMIT_MS ? 'wait' : 'give-up';
  if (now - Date.parse(lastAt) < SETTLE_MS[dialect]) return 'wait';
  if (receipt === 'unknown') return elapsed < UNANSWERED_LIMIT_MS ? 'wait' : 'give-up';
  // The time may have passed while node-market was down, so a bidder that was called only once is called again.
  return lastAt !== firstAt && elapsed >= UNANSWERED_LIMIT_MS ? 'give-up' : 'send';
}
