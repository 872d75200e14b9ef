import { isConflict, type Requeue } from '@ebbtide/controller-kit';
import { Hosting, type JoinedQueue } from '@ebbtide/hosting';
import { isDeleting, messageOf, type ComputeContract } from '@ebbtide/sdk';
import { traced, traceOf, type OnLeading } from '@ebbtide/service';
import { Injectable } from '@nestjs/common';
import { Rentals } from '../infra/rentals';
import { Acceptance } from './acceptance';
import type { News } from './bidder-events';
import { ContractStatuses } from './contract-statuses';
import { Ending } from './ending';
import { GuestWatch } from './guest-watch';
import { Tendering } from './tendering';

/** Takes each contract through the market, one recorded step a pass, and ends it when it is deleted. */
@Injectable()
export class ContractLifecycle implements OnLeading {
  private readonly queue: JoinedQueue;

  constructor(
    hosting: Hosting,
    private readonly rentals: Rentals,
    private readonly ending: Ending,
    private readonly tendering: Tendering,
    private readonly acceptance: Acceptance,
    private readonly guests: GuestWatch,
    private readonly statuses: ContractStatuses,
  ) {
    this.queue = hosting.queue('contracts', (name) =>
      traced(traceOf(hosting.claim(name)), () => this.reconcile(name)),
    );
  }

  onLeading(): void {
    this.rentals.contracts.onChange((contract, { deleted }) => {
      if (deleted || isDeleting(contract)) this.tendering.cancel(contract);
      if (deleted) this.guests.forget(contract);
      this.queue.add(contract.metadata.name, contract.spec.cluster);
    });
  }

  noteNews(contract: ComputeContract, news: News): void {
    this.guests.notePush(contract, news);
    this.queue.add(contract.metadata.name, contract.spec.cluster);
  }

  private async reconcile(name: string): Promise<Requeue> {
    const contract = this.rentals.contractOf(name);
    if (!contract) return;
    try {
      if (await this.tendering.resume(contract)) return;
      return await (isDeleting(contract) ? this.ending.end(contract) : this.advance(contract));
    } catch (error) {
      // So that the tenant sees what its node waits for.
      const latest = this.rentals.contractOf(name);
      const inFlight = ['Requesting', 'Bidding', 'Accepting'].includes(latest?.status.phase ?? '');
      if (latest && inFlight && !isConflict(error))
        await this.statuses.record(latest, { message: messageOf(error).slice(0, 512) });
      throw error;
    }
  }

  private async advance(contract: ComputeContract): Promise<Requeue> {
    const { phase, rfp, winner, receipt } = contract.status;
    if (phase === 'Requesting') return this.tendering.request(contract);
    if (phase === 'Bidding' && rfp) return this.tendering.choose(contract, rfp);
    if (phase === 'Accepting' && rfp && winner) return this.acceptance.advance(contract, rfp, winner);
    if (phase === 'Active' && rfp && winner && receipt)
      return this.guests.look(contract, { rfp, winner, receipt });
    return undefined;
  }
}
