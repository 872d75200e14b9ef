import { isConflict, watch, type Requeue } from '@ebbtide/controller-kit';
import { Hosting, type ClusterController } from '@ebbtide/hosting';
import { isDeleting, messageOf, type ComputeContract } from '@ebbtide/sdk';
import { traced, traceOf } from '@ebbtide/service';
import { Injectable } from '@nestjs/common';
import { Rentals } from '../rentals/rentals';
import { Acceptance } from './acceptance';
import { awaitedRecords } from './awaited-records';
import { BidSelection } from './bid-selection';
import type { GuestReport } from './bidder-events';
import { GuestMonitor } from './guest-monitor';
import { RecordHints } from './record-hints';
import { Termination } from './termination';

/**
 * Advances each ComputeContract by one stored step per reconcile: request for proposals (RFP), bid, accept, receipt.
 * When a contract is deleted, it releases the guest.
 */
@Injectable()
export class ContractReconciler {
  private readonly controller: ClusterController;

  constructor(
    hosting: Hosting,
    private readonly rentals: Rentals,
    private readonly termination: Termination,
    private readonly bidSelection: BidSelection,
    private readonly acceptance: Acceptance,
    private readonly guests: GuestMonitor,
    hints: RecordHints,
  ) {
    const awaiting = rentals.contracts.index(awaitedRecords);
    hints.listen((uri) => {
      const [contract] = awaiting(uri);
      return contract && (() => this.onHint(contract));
    });
    this.controller = hosting.controller({
      name: 'contracts',
      for: watch(rentals.contracts, (contract, { deleted }) => {
        if (deleted || isDeleting(contract)) bidSelection.cancel(contract);
        if (deleted) for (const part of [guests, termination]) part.forget(contract);
        return { key: contract.metadata.name, cluster: contract.spec.cluster };
      }),
      reconcile: (name) => traced(traceOf(hosting.nodeClaim(name)), () => this.reconcile(name)),
    });
  }

  onGuestReport(contract: ComputeContract, report: GuestReport): void {
    this.guests.onReport(contract, report);
    this.controller.enqueue({ key: contract.metadata.name, cluster: contract.spec.cluster });
  }

  private onHint(contract: ComputeContract): void {
    this.guests.onHint(contract);
    this.controller.enqueue({ key: contract.metadata.name, cluster: contract.spec.cluster });
  }

  private async reconcile(name: string): Promise<Requeue> {
    const contract = this.rentals.contractOf(name);
    if (!contract) return;
    try {
      if (await this.bidSelection.resume(contract)) return;
      return await (isDeleting(contract) ? this.termination.end(contract) : this.advance(contract));
    } catch (error) {
      // Record the error in the status, so that the user can see why the node is delayed.
      const latest = this.rentals.contractOf(name);
      const inFlight = ['Requesting', 'Bidding', 'Accepting'].includes(latest?.status.phase ?? '');
      if (latest && inFlight && !isConflict(error))
        await this.rentals.recordStatus(latest, { message: messageOf(error).slice(0, 512) });
      throw error;
    }
  }

  private async advance(contract: ComputeContract): Promise<Requeue> {
    const { phase, rfp, winner, receipt } = contract.status;
    if (phase === 'Requesting') return this.bidSelection.request(contract);
    if (phase === 'Bidding' && rfp) return this.bidSelection.choose(contract, rfp);
    if (phase === 'Accepting' && rfp && winner) return this.acceptance.advance(contract, rfp, winner);
    if (phase === 'Active' && rfp && winner && receipt)
      return this.guests.poll(contract, { rfp, winner, receipt });
    return undefined;
  }
}
