import { Hosting, Tenants, type Notice } from '@ebbtide/hosting';
import { messageOf, type NodeClaim } from '@ebbtide/sdk';
import { Log, type OnLeading } from '@ebbtide/service';
import { Injectable } from '@nestjs/common';
import { eventsOf } from './node-events';

/** Tells each claim's way through the market in its own cluster, where `kubectl events` shows it. */
@Injectable()
export class NodeEventRecorder implements OnLeading {
  constructor(
    private readonly hosting: Hosting,
    private readonly tenants: Tenants,
    private readonly log: Log,
  ) {}

  onLeading(): void {
    const { hosting } = this;
    hosting.claims.onChange((claim, { previous }) => {
      if (!previous || !hosting.leadership.holds || !hosting.runs(claim.spec.cluster)) return;
      for (const notice of eventsOf(previous, claim)) this.record(claim, notice);
    });
  }

  /** Nothing waits for an Event, and one that is lost is not sent again: the claim is the record. */
  record({ metadata: { name }, spec }: NodeClaim, notice: Notice): void {
    this.tenants
      .get(spec.cluster.id)
      // A kubelet's own Events also give its name as the uid.
      ?.tell('node-market', { kind: 'Node', name, uid: name }, notice)
      .catch((error: unknown) =>
        this.log.warn({ claim: name, error: messageOf(error) }, 'An Event could not be written'),
      );
  }
}
