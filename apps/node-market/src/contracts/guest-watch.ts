import type { Requeue } from '@ebbtide/controller-kit';
import { Hosting } from '@ebbtide/hosting';
import { ifInvalid, sameRef, type Ref } from '@ebbtide/market';
import { timeOfStep, type ComputeContract, type Winner } from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import { findNews, type News } from './bidder-events';
import { ContractStatuses } from './contract-statuses';
import { Requesters } from '../accounts/requesters';

/** A bidder's push may be lost, so its records are looked at: often while the guest boots, and then seldom. */
const LOOK = { firstMs: 2_000, lastMs: 60_000 };
/** By then a guest has booted, and a stray receipt has been written. */
const YOUNG_MS = 600_000;

/** Looks after a contract whose guest runs: the bidder's reports, the grant, and guests that nobody wanted. */
@Injectable()
export class GuestWatch {
  /** By contract: what pushed events said, until it is recorded. */
  private readonly pushed = new Map<string, News>();
  private readonly nextLook = new Map<string, number>();

  constructor(
    private readonly hosting: Hosting,
    private readonly requesters: Requesters,
    private readonly statuses: ContractStatuses,
  ) {}

  notePush({ metadata: { name } }: ComputeContract, news: News): void {
    this.pushed.set(name, { ...this.pushed.get(name), ...news });
  }

  forget({ metadata: { name } }: ComputeContract): void {
    this.pushed.delete(name);
    this.nextLook.delete(name);
  }

  async look(
    contract: ComputeContract,
    { rfp, winner, receipt }: { rfp: Ref; winner: Winner; receipt: Ref },
  ): Promise<Requeue> {
    const { name } = contract.metadata;
    const since = timeOfStep(contract.status, 'receipt') ?? 0;
    const pushed = this.pushed.get(name);
    if (pushed) {
      await this.record(contract, pushed);
      if (this.pushed.get(name) === pushed) this.pushed.delete(name);
      return { at: Date.now() };
    }
    const due = this.nextLook.get(name) ?? since + LOOK.firstMs;
    if (Date.now() < due) return { at: due };

    const age = Date.now() - since;
    const { guest } = contract.status;
    const find = (
      kind: Parameters<typeof findNews>[1],
      wanted: boolean,
    ): Promise<News | undefined> | undefined =>
      wanted ? findNews(this.requesters.reader, kind, receipt, winner).catch(ifInvalid) : undefined;
    const [end, network, keys] = await Promise.all([
      find('terminated', true),
      find('onNetwork', age < YOUNG_MS && guest?.network === undefined),
      find('hostKeys', age < YOUNG_MS && !guest?.hostKeys),
    ]);
    const latest = await this.record(contract, { ...end, ...network, ...keys });
    if (!end) await this.tidy(latest, rfp, winner, age < YOUNG_MS);
    const at = Date.now() + Math.min(LOOK.lastMs, Math.max(LOOK.firstMs, age));
    this.nextLook.set(name, at);
    return { at };
  }

  /** The first word of each kind stands, so that a bidder can't keep us writing. */
  private record(contract: ComputeContract, { ended, ...reported }: News): Promise<ComputeContract> {
    const guest =
      Object.keys(reported).length > 0 ? { ...reported, ...contract.status.guest } : contract.status.guest;
    const ending = {
      phase: 'Terminated',
      message: `The bidder reported the guest gone: ${ended ?? 'it gave no reason'}.`,
    } as const;
    return this.statuses.record(contract, { guest, ...(ended !== undefined && ending) });
  }

  private async tidy(contract: ComputeContract, rfp: Ref, winner: Winner, young: boolean): Promise<void> {
    const { accept, receipt, doubts = [] } = contract.status;
    const deal = await this.requesters.deal(contract);
    const claim = this.hosting.claim(contract.spec.claim.uid);
    if (claim) await deal.keepGrant(rfp, winner, !claim.spec.adopts);
    for (const doubt of young ? doubts : []) {
      const strays = await deal.strayReceipts(doubt, receipt);
      if (strays.length > 0 && accept && sameRef(doubt.accept, accept)) {
        // Nothing tells which of them is the one that joined.
        const message = 'The bidder booted more than one guest for one accept, so all are given back.';
        return void (await this.statuses.record(contract, { phase: 'Failed', message }));
      }
      for (const stray of strays) await deal.release(stray, doubt);
    }
  }
}
