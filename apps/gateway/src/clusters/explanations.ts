import { sleepAfterMsOf } from '@ebbtide/clusters';
import { within } from '@ebbtide/concurrency';
import { conditionOf, Hosting } from '@ebbtide/hosting';
import { Bus, isAsleep, refOf, type Cluster, type Explanation } from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import { AccountReports } from '../accounts/reports';
import { GatewaySettings } from '../settings';
import { explainHibernation } from './hibernation-explanation';
import { unheardBy, withWaits } from './rental-explanation';
import { explainSleep } from './sleep-explanation';

/** Extends the scaler's explanation of a cluster with why it is awake, and why its owner can't rent nodes. */
@Injectable()
export class Explanations {
  constructor(
    private readonly hosting: Hosting,
    private readonly bus: Bus,
    private readonly reports: AccountReports,
    private readonly settings: GatewaySettings,
  ) {}

  async of(cluster: Cluster): Promise<Explanation> {
    const [{ explanation: planned }, associationProblem, idleSince, addresses] = await Promise.all([
      this.bus.send('ebb.v1.scaler.explain', { cluster: refOf(cluster) }),
      this.associationProblem(cluster),
      this.idleSince(cluster),
      // Only a suggestion depends on this, so the explanation does not wait long for it.
      within(
        1_000,
        this.bus.send('ebb.v1.cloud-controller.urls', { cluster: refOf(cluster) }).catch(() => undefined),
      ),
    ]);
    const claims = this.hosting.nodeClaimsOf(cluster.spec.id);
    const sleep = explainSleep(cluster, {
      now: this.hosting.clock.now(),
      sleepAfterMs: sleepAfterMsOf(cluster, this.settings),
      claims,
      demand: planned.sleep?.reasons ?? [],
      idleSince,
    });
    const hibernation = explainHibernation(
      cluster,
      planned,
      Boolean(addresses?.urls.length),
      this.hosting.clock.now(),
    );
    const blocked = conditionOf(cluster, 'NodeProvisionBlocked')?.message;
    const unheard = planned.pods.length > 0 ? unheardBy(claims) : [];
    const obstacles = [blocked, associationProblem, ...unheard].filter((each) => each !== undefined);
    const nodes = withWaits(planned.nodes, claims);
    return { ...planned, nodes, sleep, hibernation, ...(obstacles.length > 0 && { obstacles }) };
  }

  /** Returns undefined unless the scaler has confirmed that the cluster has no work. */
  private async idleSince(cluster: Cluster): Promise<string | undefined> {
    if (isAsleep(cluster)) return undefined;
    const reply = await this.bus
      .send('ebb.v1.scaler.demand', { cluster: refOf(cluster) })
      .catch(() => undefined);
    return reply?.idleSince;
  }

  /** Bidders do not say why they don't bid. So if the newest NodeClaim has no bid, a missing association is reported. */
  private async associationProblem({ spec }: Cluster): Promise<string | undefined> {
    const [newest] = this.hosting.nodeClaimsOf(spec.id).toSorted((a, b) => b.spec.sequence - a.spec.sequence);
    if (!newest || newest.status.winner || !['Pending', 'Declined'].includes(newest.status.phase))
      return undefined;
    const { state } = (await this.reports.association(spec.account).catch(() => undefined)) ?? {};
    const lead =
      "Bidders ignore accounts that they don't know, and the cluster's owner is not associated with the operator. Only a bidder that lists the account needs no association.";
    if (state === 'needs-alias')
      return `${lead} The owner can associate in the console, or with \`ebb account associate\`.`;
    if (state !== 'needs-endorsement') return undefined;
    return `${lead} The operator's endorsement is missing. Run \`ebb account associate\`. If that does not help, the operator must sign in again.`;
  }
}
