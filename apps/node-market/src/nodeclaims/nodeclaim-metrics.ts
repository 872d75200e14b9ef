import { Hosting } from '@ebbtide/hosting';
import { timeOfStep } from '@ebbtide/sdk';
import {
  countByState,
  counter,
  gauge,
  histogram,
  Log,
  traced,
  traceOf,
  type OnLeading,
} from '@ebbtide/service';
import { Injectable } from '@nestjs/common';

const readySeconds = histogram(
  'node_ready_seconds',
  'Time from the creation of a NodeClaim until its Node is Ready',
  [],
);
const ended = counter('claims_ended_total', 'NodeClaims that have ended', ['phase']);

/** Reports each NodeClaim's progress to the operator, as metrics and as log lines with its trace id. */
@Injectable()
export class NodeClaimMetrics implements OnLeading {
  constructor(
    private readonly hosting: Hosting,
    private readonly log: Log,
  ) {}

  onLeading(): void {
    const { nodeClaims: claims } = this.hosting;
    countByState('claims', 'Stored NodeClaims', 'phase', () =>
      claims.list().map(({ status }) => status.phase),
    );
    gauge('releases_overdue', 'Releases that their bidders have not confirmed in time', [], (set) =>
      set({}, claims.list().filter(({ status }) => status.releaseOverdue).length),
    );
    claims.onChange((claim, { previous }) => {
      const { metadata, spec, status } = claim;
      if (!previous || !this.hosting.manages(spec.cluster)) return;
      if (status.endedAt && !previous.status.endedAt) ended.inc({ phase: status.phase });
      for (const { step, at } of status.steps ?? []) {
        if (timeOfStep(previous.status, step) !== undefined) continue;
        const fields = { cluster: spec.cluster.id, claim: metadata.name, step };
        traced(traceOf(claim), () => this.log.info(fields, 'A NodeClaim completed a step'));
        if (step === 'ready')
          readySeconds.observe((Date.parse(at) - Date.parse(metadata.creationTimestamp)) / 1_000);
      }
    });
  }
}
