import { Clock } from '@ebbtide/clock';
import type { Requeue } from '@ebbtide/controller-kit';
import { Hosting } from '@ebbtide/hosting';
import { workloadAudience, type Ref } from '@ebbtide/market';
import { Bus, type ComputeContract, type PassedOver } from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import { candidatesFor, type Candidates } from '../bidders/candidates';
import { ClusterExclusions } from '../bidders/cluster-exclusions';
import { BidderDirectory } from '../bidders/directory';
import { Rentals } from '../rentals/rentals';
import { Auctions } from './auctions';
import { ContractClients } from './contract-clients';
import { noBidMessage } from './no-bid-reason';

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
    private readonly exclusions: ClusterExclusions,
    private readonly auctions: Auctions,
    private readonly rentals: Rentals,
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
    const request = await (await this.clients.for(contract)).findRequest();
    await this.rentals.recordStatus(contract, { phase: 'Accepting', winner, ...request });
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
    const request = await (await this.clients.for(contract)).request(userData);
    return void (await this.rentals.recordStatus(contract, { phase: 'Bidding', ...request }, 'rfp'));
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
      // The winner may have been excluded or denounced while its bid was awaited.
      const allowed = winner && (await this.candidates(contract));
      if (cancel.signal.aborted) return;
      if (allowed && !('ask' in allowed && allowed.ask.includes(winner.bidder)))
        return { at: this.clock.now() };
      const refusals = status.passedOver?.filter(({ kind }) => kind === 'refused') ?? [];
      const priced = (each: PassedOver): number => Number(each.kind === 'priced');
      const passedOver = [
        ...refusals,
        ...result.passedOver.sort((a, b) => priced(b) - priced(a)).slice(0, MAX_PASSED_OVER),
      ];
      if (winner)
        return void (await this.rentals.recordStatus(
          contract,
          { phase: 'Accepting', winner, passedOver },
          'bid',
        ));
      const notAsked = this.exclusions
        .of(spec.account, spec.cluster.id)
        .find(({ bidder }) => !candidates.ask.includes(bidder));
      const nobody = noBidMessage(result.passedOver, notAsked);
      return await this.waitOrFail(contract, { nobody }, passedOver);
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
    const { shape, zone } = spec.claim.spec ?? {};
    const candidates = candidatesFor(
      bidders.filter(({ state }) => state === 'trusted').map(({ did }) => did),
      { shape: shape?.name, zone, passedOver: status.passedOver ?? [] },
      this.exclusions.of(spec.account, spec.cluster.id),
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
      await this.rentals.recordStatus(contract, { message: outcome.why });
      return { at: outcome.waitUntil };
    }
    const refusal = passedOver?.findLast(({ kind }) => kind === 'refused');
    const phase = refusal ? 'Failed' : 'Declined';
    const message = refusal
      ? `The accept was refused, and no other bid came. ${refusal.reason}`
      : outcome.nobody;
    return void (await this.rentals.recordStatus(contract, { phase, message, passedOver }));
  }
}
