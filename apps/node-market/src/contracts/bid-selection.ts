import { Clock } from '@ebbtide/clock';
import type { Requeue } from '@ebbtide/controller-kit';
import { Hosting } from '@ebbtide/hosting';
import { plainRef, workloadAudience, type Ref } from '@ebbtide/market';
import { Bus, type ComputeContract, type PassedOver } from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import { candidatesFor, type Candidates } from '../bidders/candidates';
import { BidderDirectory } from '../bidders/directory';
import { exclusionsOf } from '../bidders/exclusions';
import { Auctions } from './auctions';
import { ContractClients } from './contract-clients';
import { ContractStatuses } from './contract-statuses';

const DISCOVERY_WAIT_MS = 1_000;
const MAX_PASSED_OVER = 20;

/** Publishes a contract's request for proposals (RFP), and chooses the winning bid. */
@Injectable()
export class BidSelection {
  private readonly runningAuctions = new Map<string, AbortController>();

  constructor(
    private readonly hosting: Hosting,
    private readonly clients: ContractClients,
    private readonly directory: BidderDirectory,
    private readonly auctions: Auctions,
    private readonly statuses: ContractStatuses,
    private readonly bus: Bus,
    private readonly clock: Clock,
  ) {}

  cancel({ metadata }: ComputeContract): void {
    this.runningAuctions.get(metadata.name)?.abort();
  }

  /**
   * Resumes a contract that was force-deleted and recreated. A guest may be running under the bid that its NodeClaim
   * recorded.
   */
  async resume(contract: ComputeContract): Promise<boolean> {
    const winner = this.hosting.nodeClaim(contract.spec.claim.uid)?.status.winner;
    if (contract.status.phase !== 'Requesting' || !winner) return false;
    const { vm, rfp } = await (await this.clients.for(contract)).findRequest();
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
    // Write no RFP if there is no bidder to send it to.
    const candidates = await this.candidates(contract);
    if (!('ask' in candidates)) return this.waitOrFail(contract, candidates);
    const { userData } = await this.bus.send('ebb.v1.gateway.user-data', {
      claimUid: claim.uid,
      audience: workloadAudience(account),
      version: claim.spec?.version,
    });
    const { vm, rfp } = await (await this.clients.for(contract)).request(userData);
    return void (await this.statuses.record(
      contract,
      { phase: 'Bidding', vm: plainRef(vm), rfp: plainRef(rfp) },
      'rfp',
    ));
  }

  async choose(contract: ComputeContract, rfp: Ref): Promise<Requeue> {
    const { metadata, spec, status } = contract;
    const cancel = new AbortController();
    this.runningAuctions.set(metadata.name, cancel);
    try {
      const candidates = await this.candidates(contract);
      if (!('ask' in candidates)) return await this.waitOrFail(contract, candidates);
      // Repeated here in case the process crashed after it recorded a refusal, and before it withdrew the accept.
      await (await this.clients.for(contract)).withdrawRefused(rfp, status.passedOver?.slice(-1) ?? []);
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
      return await this.waitOrFail(
        contract,
        { nobody: `No acceptable bid came. ${reasons.join('; ')}` },
        passedOver,
      );
    } finally {
      this.runningAuctions.delete(metadata.name);
    }
  }

  private async candidates({ spec, status }: ComputeContract): Promise<Candidates> {
    const { bidders, vouchesRead, complete } = await this.directory.known(spec.account);
    const reading = {
      waitUntil: this.clock.now() + DISCOVERY_WAIT_MS,
      why: 'Vouches and relays are still being read.',
    };
    // A trust root whose records are still unread may have denounced any of the bidders.
    if (!vouchesRead) return reading;
    const candidates = candidatesFor(
      bidders.filter(({ state }) => state === 'trusted').map(({ did }) => did),
      {
        shape: spec.claim.spec?.shape.name,
        zone: spec.claim.spec?.zone,
        passedOver: status.passedOver ?? [],
      },
      exclusionsOf(this.hosting.nodeClaimsOf(spec.cluster.id), this.clock.now()),
      this.clock.now(),
    );
    return 'nobody' in candidates && !complete ? reading : candidates;
  }

  private async waitOrFail(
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
