import type { Requeue } from '@ebbtide/controller-kit';
import { Hosting } from '@ebbtide/hosting';
import { plainRef, workloadAudience, type Ref } from '@ebbtide/market';
import { Bus, type ComputeContract, type PassedOver } from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import { candidatesFor, type Candidates } from '../bidders/candidates';
import { Directory } from '../bidders/directory';
import { exclusionsOf } from '../bidders/exclusions';

import { Auctions } from './auctions';
import { ContractStatuses } from './contract-statuses';
import { Requesters } from '../accounts/requesters';

const DISCOVERY_WAIT_MS = 1_000;
const MAX_PASSED_OVER = 20;

/** Takes a contract from its RFP to a chosen bid. */
@Injectable()
export class Tendering {
  private readonly underWay = new Map<string, AbortController>();

  constructor(
    private readonly hosting: Hosting,
    private readonly requesters: Requesters,
    private readonly directory: Directory,
    private readonly auctions: Auctions,
    private readonly statuses: ContractStatuses,
    private readonly bus: Bus,
  ) {}

  cancel({ metadata }: ComputeContract): void {
    this.underWay.get(metadata.name)?.abort();
  }

  /** For a contract that was removed by force and made anew: a guest may run under the bid that its claim remembers. */
  async resume(contract: ComputeContract): Promise<boolean> {
    const winner = this.hosting.claim(contract.spec.claim.uid)?.status.winner;
    if (contract.status.phase !== 'Requesting' || !winner) return false;
    const { vm, rfp } = await (await this.requesters.deal(contract)).findRequest();
    await this.statuses.record(contract, {
      phase: 'Accepting',
      winner,
      vm: plainRef(vm),
      rfp: plainRef(rfp),
    });
    return true;
  }

  async request(contract: ComputeContract): Promise<Requeue> {
    const { claim, account } = contract.spec;
    // An RFP that nobody would be asked for is not written.
    const candidates = await this.candidates(contract);
    if (!('ask' in candidates)) return this.goWithout(contract, candidates);
    const { userData } = await this.bus.send('ebb.v1.gateway.user-data', {
      claimUid: claim.uid,
      audience: workloadAudience(account),
      version: claim.spec?.version,
    });
    const { vm, rfp } = await (await this.requesters.deal(contract)).request(userData);
    return void (await this.statuses.record(
      contract,
      { phase: 'Bidding', vm: plainRef(vm), rfp: plainRef(rfp) },
      'rfp',
    ));
  }

  async choose(contract: ComputeContract, rfp: Ref): Promise<Requeue> {
    const { metadata, spec, status } = contract;
    const cancel = new AbortController();
    this.underWay.set(metadata.name, cancel);
    try {
      const candidates = await this.candidates(contract);
      if (!('ask' in candidates)) return await this.goWithout(contract, candidates);
      // In case a crash came between a refusal's record and its withdrawal.
      await (await this.requesters.deal(contract)).withdrawRefused(rfp, status.passedOver?.slice(-1) ?? []);
      const { winner, ...result } = await this.auctions.hold(spec, rfp, candidates.ask, cancel.signal);
      if (cancel.signal.aborted) return;
      const refusals = status.passedOver?.filter(({ kind }) => kind === 'refused') ?? [];
      const priced = (each: PassedOver): number => Number(each.kind === 'priced');
      const passedOver = [
        ...refusals,
        ...result.passedOver.sort((a, b) => priced(b) - priced(a)).slice(0, MAX_PASSED_OVER),
      ];
      if (winner)
        return void (await this.statuses.record(contract, { phase: 'Accepting', winner, passedOver }, 'bid'));
      const reasons = result.passedOver.slice(0, 5).map(({ bidder, reason }) => `${bidder}: ${reason}`);
      return await this.goWithout(
        contract,
        { nobody: `No acceptable bid came. ${reasons.join('; ')}` },
        passedOver,
      );
    } finally {
      this.underWay.delete(metadata.name);
    }
  }

  private async candidates({ spec, status }: ComputeContract): Promise<Candidates> {
    const { bidders, heard, whole } = await this.directory.known(spec.account);
    const reading = {
      waitUntil: Date.now() + DISCOVERY_WAIT_MS,
      why: 'Vouches and relays are still being read.',
    };
    // A judge that has not been heard may have denounced anyone.
    if (!heard) return reading;
    const candidates = candidatesFor(
      bidders.filter(({ state }) => state === 'trusted').map(({ did }) => did),
      {
        shape: spec.claim.spec?.shape.name,
        zone: spec.claim.spec?.zone,
        passedOver: status.passedOver ?? [],
      },
      exclusionsOf(this.hosting.claimsOf(spec.cluster.id), Date.now()),
      Date.now(),
    );
    return 'nobody' in candidates && !whole ? reading : candidates;
  }

  private async goWithout(
    contract: ComputeContract,
    outcome: Exclude<Candidates, { ask: string[] }>,
    passedOver = contract.status.passedOver,
  ): Promise<Requeue> {
    if ('waitUntil' in outcome) {
      await this.statuses.record(contract, { message: outcome.why });
      return { at: outcome.waitUntil };
    }
    const refusal = passedOver?.findLast(({ kind }) => kind === 'refused');
    const ending = refusal
      ? ({
          phase: 'Failed',
          message: `The accept was refused, and no other bid came. ${refusal.reason}`,
        } as const)
      : ({ phase: 'Declined', message: outcome.nobody } as const);
    return void (await this.statuses.record(contract, { ...ending, passedOver }));
  }
}
