import { Clock } from '@ebbtide/clock';
import { allOf } from '@ebbtide/concurrency';
import type { Requeue } from '@ebbtide/controller-kit';
import { Hosting, removeFinalizer } from '@ebbtide/hosting';
import type { Ref } from '@ebbtide/market';
import { ComputeContracts, type ComputeContract } from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import { Rentals } from '../rentals/rentals';
import { Acceptance } from './acceptance';
import type { ContractClient } from './contract-client';
import { ContractClients } from './contract-clients';

const POLL_INTERVAL_MS = 5_000;

/**
 * Releases the guests of a contract that is being deleted. The finalizer is removed only when none can still be
 * running.
 */
@Injectable()
export class Termination {
  constructor(
    private readonly hosting: Hosting,
    private readonly clients: ContractClients,
    private readonly acceptance: Acceptance,
    private readonly rentals: Rentals,
    private readonly clock: Clock,
  ) {}

  async end(contract: ComputeContract): Promise<Requeue> {
    const { phase, rfp, winner, receipt, passedOver = [], doubts = [] } = contract.status;
    let latest = contract;
    if (rfp && (winner || passedOver.some(({ kind }) => kind === 'refused'))) {
      const client = await this.clients.for(contract);
      // An accept that was written may have booted a guest, and only the bidder's answer shows whether it did.
      if (winner && phase === 'Accepting' && (await client.findAccept(rfp, winner)))
        return this.acceptance.advance(contract, rfp, winner);
      const started = this.clock.now();
      // These run concurrently, so that one failing bidder does not delay the release of another's guest.
      await allOf([
        this.releaseGuest(contract, client, rfp).then((recorded) => (latest = recorded)),
        ...doubts.map(async (unconfirmed) => {
          const extras = await client.extraReceipts(unconfirmed, receipt);
          await allOf(extras.map((extra) => client.release(extra, unconfirmed)));
        }),
      ]);
      if (doubts.some(({ until }) => Date.parse(until) > started))
        return { at: this.clock.now() + POLL_INTERVAL_MS };
    }
    return void (await removeFinalizer(this.hosting.api, ComputeContracts, latest));
  }

  private async releaseGuest(
    contract: ComputeContract,
    client: ContractClient,
    rfp: Ref,
  ): Promise<ComputeContract> {
    const { phase, winner, receipt, released, passedOver = [], doubts } = contract.status;
    if (released) return contract;
    await allOf([
      ...(winner ? [client.withdrawGrant(rfp, winner)] : []),
      ...(winner && receipt && phase !== 'Terminated' ? [client.release(receipt, winner)] : []),
      client.withdrawRefused(rfp, passedOver),
    ]);
    return doubts ? this.rentals.recordStatus(contract, { released: true }) : contract;
  }
}
