import type { EventContent } from '@ebbtide/hosting';
import { isLive, timeOfStep, type NodeClaim, type Step } from '@ebbtide/sdk';

/** The Events to record on a Node when its NodeClaim changes. */
export function eventsOf(previous: NodeClaim, claim: NodeClaim): EventContent[] {
  const { phase, steps = [], drain, kept, fault, releaseOverdue, bidder = 'Its bidder' } = claim.status;
  const { message = `Its NodeClaim is ${phase}.` } = claim.status;
  const events = steps
    .filter(({ step }) => timeOfStep(previous.status, step) === undefined)
    .flatMap(({ step }) => eventOfStep(step, claim) ?? []);
  if (fault && !previous.status.fault)
    events.push({
      reason: 'CannotStartPods',
      message: `${fault.reason} It will be replaced.`,
      type: 'Warning',
    });
  if (drain?.mode !== previous.status.drain?.mode) {
    if (drain?.mode === 'Evict') events.push({ reason: 'Draining', message });
    if (drain?.mode === 'Deadline') events.push({ reason: 'ExpiryDeadline', message, type: 'Warning' });
    if (kept) events.push({ reason: 'Kept', message: kept.reason, type: 'Warning' });
  }
  if (releaseOverdue && !previous.status.releaseOverdue)
    events.push({
      reason: 'ReleaseOverdue',
      message: `${bidder} has not confirmed the release, and is still being asked.`,
      type: 'Warning',
    });
  if (isLive(previous) && !isLive(claim))
    events.push({ reason: phase, message, type: phase === 'Released' ? undefined : 'Warning' });
  return events;
}

function eventOfStep(step: Step['step'], { spec, status }: NodeClaim): EventContent | undefined {
  // `status.bidder` is set only once the accept is sent, and `status.winner` is cleared if that bidder refuses it.
  const bidder = status.winner?.bidder ?? status.bidder;
  switch (step) {
    case 'rfp':
      return {
        reason: 'Requested',
        message: `Asked the market for a ${spec.shape.name} guest. ${spec.reason}`,
      };
    case 'bid':
      return { reason: 'BidChosen', message: bidder ? `Chose the bid of ${bidder}.` : 'Chose a bid.' };
    case 'receipt':
      return {
        reason: 'Rented',
        message: `${bidder ?? 'Its bidder'} confirmed the contract with a receipt.`,
      };
    case 'joined':
      return {
        reason: 'Joined',
        message: 'The guest was authenticated, and received its node certificates.',
      };
    default:
      return undefined;
  }
}
