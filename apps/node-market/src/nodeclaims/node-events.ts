import type { EventContent } from '@ebbtide/hosting';
import { isLive, timeOfStep, type NodeClaim, type Step } from '@ebbtide/sdk';

/** The Events to record on a Node when its NodeClaim changes. */
export function eventsOf(previous: NodeClaim, claim: NodeClaim): EventContent[] {
  const { phase, steps = [], drain, kept, fault, releaseOverdue, bidder = 'Its bidder' } = claim.status;
  const { message = `Its NodeClaim is ${phase}.` } = claim.status;
  const events = steps
    .filter(({ step }) => timeOfStep(previous.status, step) === undefined)
    .flatMap(({ step }) => eventsByStep(claim)[step] ?? []);
  const warn = (reason: string, text: string): void =>
    void events.push({ reason, message: text, type: 'Warning' });
  if (fault && !previous.status.fault) warn('CannotStartPods', `${fault.reason} It will be replaced.`);
  if (drain?.mode !== previous.status.drain?.mode) {
    if (drain?.mode === 'Evict') events.push({ reason: 'Draining', message });
    if (drain?.mode === 'Deadline') warn('ExpiryDeadline', message);
    if (kept) warn('Kept', kept.reason);
  }
  if (releaseOverdue && !previous.status.releaseOverdue)
    warn('ReleaseOverdue', `${bidder} has not confirmed the release, and is still being asked.`);
  if (isLive(previous) && !isLive(claim))
    events.push({ reason: phase, message, type: phase === 'Released' ? undefined : 'Warning' });
  return events;
}

function eventsByStep({ spec, status }: NodeClaim): Partial<Record<Step['step'], EventContent>> {
  // `status.bidder` is set only once the accept is sent, and `status.winner` is cleared if that bidder refuses it.
  const bidder = status.winner?.bidder ?? status.bidder;
  return {
    rfp: { reason: 'Requested', message: `Asked the market for a ${spec.shape.name} guest. ${spec.reason}` },
    bid: { reason: 'BidChosen', message: bidder ? `Chose the bid of ${bidder}.` : 'Chose a bid.' },
    receipt: {
      reason: 'Rented',
      message: `${bidder ?? 'Its bidder'} confirmed the contract with a receipt.`,
    },
    joined: { reason: 'Joined', message: 'The guest was authenticated, and received its node certificates.' },
  };
}
