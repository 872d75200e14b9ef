import { Hosting, Tenants, type Notice } from '@ebbtide/hosting';
import { isLive, messageOf, timeOfStep, type NodeClaim, type Step } from '@ebbtide/sdk';
import { Log, type OnLeading } from '@ebbtide/service';
import { Injectable } from '@nestjs/common';

const OF_STEP: Partial<Record<Step['step'], (claim: NodeClaim) => Notice>> = {
  rfp: ({ spec }) => ({
    reason: 'Requested',
    message: `Asked the market for a ${spec.shape.name} guest. ${spec.reason}`,
  }),
  bid: ({ status }) => ({ reason: 'BidChosen', message: `Chose the bid of ${status.bidder}.` }),
  receipt: ({ status }) => ({ reason: 'Rented', message: `${status.bidder} gave a receipt.` }),
  joined: () => ({ reason: 'Joined', message: 'The guest proved itself, and got its certificates.' }),
};

/** Tells each claim's way through the market in its own cluster, where `kubectl events` shows it. */
@Injectable()
export class TenantEvents implements OnLeading {
  constructor(
    private readonly hosting: Hosting,
    private readonly tenants: Tenants,
    private readonly log: Log,
  ) {}

  onLeading(): void {
    const { hosting } = this;
    hosting.claims.onChange((claim, { previous }) => {
      if (!previous || !hosting.leadership.holds || !hosting.runs(claim.spec.cluster)) return;
      for (const news of newsOf(previous, claim)) this.tell(claim, news);
    });
  }

  /** Nothing waits for an Event, and one that is lost is not sent again: the claim is the record. */
  private tell({ metadata: { name }, spec }: NodeClaim, news: Notice): void {
    this.tenants
      .get(spec.cluster.id)
      // A kubelet's own Events also give its name as the uid.
      ?.tell('node-market', { kind: 'Node', name, uid: name }, news)
      .catch((error: unknown) =>
        this.log.warn({ claim: name, error: messageOf(error) }, 'An Event could not be written'),
      );
  }
}

function newsOf(previous: NodeClaim, claim: NodeClaim): Notice[] {
  const { phase, message = '', steps = [] } = claim.status;
  const news = steps
    .filter(({ step }) => timeOfStep(previous.status, step) === undefined)
    .flatMap(({ step }) => OF_STEP[step]?.(claim) ?? []);
  const { drain, kept, releaseOverdue } = claim.status;
  if (drain?.mode !== previous.status.drain?.mode) {
    if (drain?.mode === 'Evict') news.push({ reason: 'Draining', message });
    if (drain?.mode === 'Deadline') news.push({ reason: 'ExpiryDeadline', message, type: 'Warning' });
    if (kept) news.push({ reason: 'Kept', message: kept.reason, type: 'Warning' });
  }
  if (releaseOverdue && !previous.status.releaseOverdue)
    news.push({
      reason: 'ReleaseOverdue',
      message: `${claim.status.bidder} has not confirmed the release, and is still being asked.`,
      type: 'Warning',
    });
  if (isLive(previous) && !isLive(claim))
    news.push({ reason: phase, message, type: phase === 'Released' ? undefined : 'Warning' });
  return news;
}
