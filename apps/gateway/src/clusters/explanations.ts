import { sleepAfterMsOf } from '@ebbtide/clusters';
import { conditionOf, Hosting } from '@ebbtide/hosting';
import { Bus, isAsleep, refOf, type Cluster, type Explanation } from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import { AccountReports } from '../accounts/reports';
import { GatewaySettings } from '../settings';
import { explainSleep } from './sleep-explanation';

/** The scaler's account of a cluster, with what keeps it awake, and what keeps its owner from renting at all. */
@Injectable()
export class Explanations {
  constructor(
    private readonly hosting: Hosting,
    private readonly bus: Bus,
    private readonly reports: AccountReports,
    private readonly settings: GatewaySettings,
  ) {}

  async of(cluster: Cluster): Promise<Explanation> {
    const [{ explanation: planned }, stranger, idleSince] = await Promise.all([
      this.bus.send('ebb.v1.scaler.explain', { cluster: refOf(cluster) }),
      this.ifStranger(cluster),
      this.idleSince(cluster),
    ]);
    const sleep = explainSleep(cluster, {
      now: this.hosting.clock.now(),
      sleepAfterMs: sleepAfterMsOf(cluster, this.settings),
      claims: this.hosting.claimsOf(cluster.spec.id),
      demand: planned.sleep?.reasons ?? [],
      idleSince,
    });
    const explanation = { ...planned, sleep };
    const obstacles = [conditionOf(cluster, 'NodeProvisionBlocked')?.message, stranger].flatMap(
      (each) => each ?? [],
    );
    return obstacles.length > 0 ? { ...explanation, obstacles } : explanation;
  }

  /** Undefined unless the scaler knows that there is no demand. */
  private async idleSince(cluster: Cluster): Promise<string | undefined> {
    if (isAsleep(cluster)) return undefined;
    const reply = await this.bus
      .send('ebb.v1.scaler.demand', { cluster: refOf(cluster) })
      .catch(() => undefined);
    return reply?.idleSince;
  }

  /** A bidder does not say why it is silent, so this is told whenever the newest claim has had no bid. */
  private async ifStranger({ spec }: Cluster): Promise<string | undefined> {
    const [newest] = this.hosting.claimsOf(spec.id).toSorted((a, b) => b.spec.sequence - a.spec.sequence);
    if (!newest || newest.status.winner || !['Pending', 'Declined'].includes(newest.status.phase))
      return undefined;
    const { state, operator } = (await this.reports.association(spec.account).catch(() => undefined)) ?? {};
    const lead = `Bidders ignore strangers, and account ${spec.account} is not associated with the operator${operator ? `, ${operator}` : ''}.`;
    if (state === 'needs-alias') return `${lead} \`ebb account associate\` mends that.`;
    if (state !== 'needs-endorsement') return undefined;
    return `${lead} The operator's endorsement is missing: run \`ebb account associate\`, and if it stays so, the operator has to sign in again.`;
  }
}
