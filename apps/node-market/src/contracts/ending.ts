import { allOf } from '@ebbtide/concurrency';
import type { Requeue } from '@ebbtide/controller-kit';
import { Hosting, removeFinalizer } from '@ebbtide/hosting';
import type { Ref } from '@ebbtide/market';
import { ComputeContracts, type ComputeContract } from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import { Requesters } from '../accounts/requesters';
import { Acceptance } from './acceptance';
import { ContractStatuses } from './contract-statuses';
import type { Deal } from './deal';

const LOOK_AGAIN_MS = 5_000;

/** Ends a contract that is being deleted. It goes only when no guest can run under it. */
@Injectable()
export class Ending {
  constructor(
    private readonly hosting: Hosting,
    private readonly requesters: Requesters,
    private readonly acceptance: Acceptance,
    private readonly statuses: ContractStatuses,
  ) {}

  async end(contract: ComputeContract): Promise<Requeue> {
    const { phase, rfp, winner, receipt, passedOver = [], doubts = [] } = contract.status;
    let latest = contract;
    if (rfp && (winner || passedOver.some(({ kind }) => kind === 'refused'))) {
      const deal = await this.requesters.deal(contract);
      // An accept that is out may have booted a guest. Only the bidder's answer to it tells.
      if (winner && phase === 'Accepting' && (await deal.findAccept(rfp, winner)))
        return this.acceptance.advance(contract, rfp, winner);
      const started = Date.now();
      // No bidder's trouble holds up what is owed to another.
      await allOf([
        this.giveBack(contract, deal, rfp).then((recorded) => (latest = recorded)),
        ...doubts.map(async (doubt) =>
          allOf((await deal.strayReceipts(doubt, receipt)).map((stray) => deal.release(stray, doubt))),
        ),
      ]);
      if (doubts.some(({ until }) => Date.parse(until) > started)) return { at: Date.now() + LOOK_AGAIN_MS };
    }
    return void (await removeFinalizer(this.hosting.api, ComputeContracts, latest));
  }

  private async giveBack(contract: ComputeContract, deal: Deal, rfp: Ref): Promise<ComputeContract> {
    const { phase, winner, receipt, released, passedOver = [], doubts } = contract.status;
    if (released) return contract;
    await allOf([
      ...(winner ? [deal.withdrawGrant(rfp, winner)] : []),
      ...(winner && receipt && phase !== 'Terminated' ? [deal.release(receipt, winner)] : []),
      deal.withdrawRefused(rfp, passedOver),
    ]);
    return doubts ? this.statuses.record(contract, { released: true }) : contract;
  }
}
