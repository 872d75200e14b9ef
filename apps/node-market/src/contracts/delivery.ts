import type { ComputeContractStatus, Winner } from '@ebbtide/sdk';

/** How long a call that got no answer may still be booting a guest. A Deno bidder boots one for every call. */
const SETTLE_MS = { go: 3_000, deno: 30_000 };
const UNANSWERED_LIMIT_MS = 60_000;
const RECEIPT_LIMIT_MS = 300_000;
/** How long a receipt is still looked for after its bidder was passed over. */
export const LATE_RECEIPT_MS = 600_000;
/** And a second one, after a call was repeated. The first call's may come as late as any. */
export const SECOND_RECEIPT_MS = { go: 2 * SETTLE_MS.go, deno: LATE_RECEIPT_MS };

/** What to do about an accept that was sent, and whose receipt is absent, or could not be looked for. */
export function nextDelivery(
  { firstAt, lastAt, acknowledged }: NonNullable<ComputeContractStatus['delivery']>,
  dialect: Winner['endpoint']['dialect'],
  receipt: 'absent' | 'unknown',
  now: number,
): 'send' | 'wait' | 'give-up' {
  const elapsed = now - Date.parse(firstAt);
  if (acknowledged) return elapsed < RECEIPT_LIMIT_MS ? 'wait' : 'give-up';
  if (now - Date.parse(lastAt) < SETTLE_MS[dialect]) return 'wait';
  if (receipt === 'unknown') return elapsed < UNANSWERED_LIMIT_MS ? 'wait' : 'give-up';
  // Our own downtime is no reason to give up on a bidder that was asked only once.
  return lastAt !== firstAt && elapsed >= UNANSWERED_LIMIT_MS ? 'give-up' : 'send';
}
