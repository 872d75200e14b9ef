import { Hosting, Tenants, type EventContent } from '@ebbtide/hosting';
import { messageOf, type NodeClaim } from '@ebbtide/sdk';
import { Log, type OnLeading } from '@ebbtide/service';
import { Injectable } from '@nestjs/common';
import { eventsOf } from './node-events';

/** Records each NodeClaim's progress as Events on its Node, where `kubectl events` shows them. */
@Injectable()
export class NodeEventRecorder implements OnLeading {
  constructor(
    private readonly hosting: Hosting,
    private readonly tenants: Tenants,
    private readonly log: Log,
  ) {}

  onLeading(): void {
    const { hosting } = this;
    hosting.nodeClaims.onChange((claim, { previous }) => {
      if (!previous || !hosting.leadership.holds || !hosting.manages(claim.spec.cluster)) return;
      for (const notice of eventsOf(previous, claim)) this.record(claim, notice);
    });
  }

  /** Best effort: a failed write is not retried, because the NodeClaim's status has the same information. */
  record({ metadata: { name }, spec }: NodeClaim, notice: EventContent): void {
    this.tenants
      .get(spec.cluster.id)
      // The kubelet's own Events also use the Node's name as the uid.
      ?.recordEvent('node-market', { kind: 'Node', name, uid: name }, notice)
      .catch((error: unknown) =>
        this.log.warn({ claim: name, error: messageOf(error) }, 'An Event could not be written'),
      );
  }
}
