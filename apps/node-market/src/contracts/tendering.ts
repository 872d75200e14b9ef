import type { Revisit } from '@ebbtide/controller-kit';
import { Hosting } from '@ebbtide/hosting';
import { authorOf, Bids, NSID, parseAtUri, plainRef, workloadAudience, type Ref } from '@ebbtide/market';
import { Bus, type ComputeContract, type PassedOver, type Winner } from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import { candidatesFor, type Candidates } from '../bidders/candidates';
import { Directory } from '../bidders/directory';
import { exclusionsOf } from '../bidders/exclusions';
import { vetOffering } from '../bidders/offerings';
import { Auctions } from './auctions';
import { ContractStatuses } from './contract-statuses';
import { Requesters } from './requesters';
import { vetBid } from './vetting';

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

  async request(contract: ComputeContract): Promise<Revisit> {
    const { claim, account } = contract.spec;
    const earlierBid = this.hosting
      .claim(claim.uid)
      ?.status.records?.find((uri) => parseAtUri(uri).nsid === NSID.bid);
    // An RFP that nobody would be asked for is not written.
    const candidates = earlierBid ? undefined : await this.candidates(contract);
    if (candidates && !('ask' in candidates)) return this.goWithout(contract, candidates);
    const { userData } = await this.bus.send('ebb.v1.gateway.user-data', {
      claimUid: claim.uid,
      audience: workloadAudience(account),
    });
    const { vm, rfp } = await (await this.requesters.deal(contract)).request(userData);
    const next = earlierBid ? await this.resume(contract, rfp, earlierBid) : { phase: 'Bidding' as const };
    return void (await this.statuses.record(
      contract,
      { ...next, vm: plainRef(vm), rfp: plainRef(rfp) },
      'rfp',
    ));
  }

  async choose(contract: ComputeContract, rfp: Ref): Promise<Revisit> {
    const { metadata, spec, status } = contract;
    const cancel = new AbortController();
    this.underWay.set(metadata.name, cancel);
    try {
      const candidates = await this.candidates(contract);
      if (!('ask' in candidates)) return await this.goWithout(contract, candidates);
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
    const { bidders, whole } = await this.directory.known(spec.account);
    const candidates = candidatesFor(
      bidders.filter(({ state }) => state === 'trusted').map(({ did }) => did),
      { shape: spec.claim.spec?.shape.name, passedOver: status.passedOver ?? [] },
      exclusionsOf(this.hosting.claimsOf(spec.cluster.id), Date.now()),
      Date.now(),
    );
    return 'nobody' in candidates && !whole
      ? { waitUntil: Date.now() + DISCOVERY_WAIT_MS, why: 'Vouches and relays are still being read.' }
      : candidates;
  }

  private async goWithout(
    contract: ComputeContract,
    outcome: Exclude<Candidates, { ask: string[] }>,
    passedOver = contract.status.passedOver,
  ): Promise<Revisit> {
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

  /** For a contract that was removed by force and made anew: a guest may run under the bid that its claim remembers. */
  private async resume(
    { spec }: ComputeContract,
    rfp: Ref,
    bidUri: string,
  ): Promise<{ phase: 'Accepting'; winner: Winner }> {
    const { reader } = this.requesters;
    const bidder = authorOf({ uri: bidUri });
    const bid = await reader.find(bidder, Bids, parseAtUri(bidUri).rkey);
    const endpoint = await vetOffering(reader, bidder, { listed: true });
    const winner = bid && (await vetBid(reader, bid, { bidder, rfp, endpoint, contract: spec }));
    if (!winner || 'reason' in winner) throw new Error(`The accepted bid ${bidUri} no longer stands.`);
    return { phase: 'Accepting', winner };
  }
}
