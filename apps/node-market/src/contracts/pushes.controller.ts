import { Hosting } from '@ebbtide/hosting';
import {
  authorOf,
  Bids,
  CallVerifier,
  Events,
  NSID,
  plainRef,
  sameRef,
  SubmitBid,
  SubmitEvent,
  XrpcError,
  type Server,
} from '@ebbtide/market';
import { Bus, type ComputeContract, type PushReply, type PushRequest } from '@ebbtide/sdk';
import { Handles } from '@ebbtide/service';
import { Body, Controller, Headers, Param, Post, Res } from '@nestjs/common';
import type { FastifyReply } from 'fastify';
import { Requesters } from '../accounts/requesters';
import { Rentals } from '../rentals/rentals';
import { NodeMarketSettings } from '../settings';
import { Auctions } from './auctions';
import { readGuestReport } from './bidder-events';
import { ContractReconciler } from './contract.reconciler';

/**
 * Handles the bids and events that bidders push. A push only saves a poll: the record is still read from its author's
 * PDS.
 */
@Controller('xrpc')
export class PushesController {
  private readonly verifier: CallVerifier;
  private readonly byRfp: (uri: string) => ComputeContract[];
  private readonly byReceipt: (uri: string) => ComputeContract[];

  constructor(
    { marketUrl, listen, bidders }: NodeMarketSettings,
    private readonly hosting: Hosting,
    rentals: Rentals,
    private readonly requesters: Requesters,
    private readonly auctions: Auctions,
    private readonly contracts: ContractReconciler,
    private readonly bus: Bus,
  ) {
    const clustersOf = hosting.clusters.index(({ spec }) => spec.account);
    const wonBy = rentals.contracts.index(({ status }) => status.winner?.bidder ?? '');
    this.byRfp = rentals.contracts.index(({ status }) => status.rfp?.uri ?? '');
    this.byReceipt = rentals.contracts.index(({ status }) => status.receipt?.uri ?? '');
    const server: Server = {
      url: marketUrl ?? `http://localhost:${listen.port}`,
      answersFor: (did) => clustersOf(did).length > 0,
      dealsWith: (did) =>
        did !== '' && (bidders.includes(did) || auctions.hasAsked(did) || wonBy(did).length > 0),
    };
    this.verifier = new CallVerifier(requesters.reader.identities, server, requesters.reader.clock);
  }

  /** Only the leader runs auctions, so a standby replica forwards each push to it over NATS. */
  @Post(':procedure')
  async overHttp(
    @Param('procedure') procedure: string,
    @Headers('authorization') authorization: string | undefined,
    @Body() body: unknown,
    @Res() reply: FastifyReply,
  ): Promise<void> {
    const push = { procedure, authorization: authorization || undefined, body: JSON.stringify(body ?? null) };
    const answer = await (this.hosting.leadership.holds
      ? this.handle(push)
      : this.bus.send('ebb.v1.node-market.push', push));
    await reply.status(answer.status).send(answer.body);
  }

  @Handles('ebb.v1.node-market.push')
  async handle({ procedure, authorization, body }: PushRequest): Promise<PushReply> {
    try {
      if (procedure === NSID.submitBid) await this.bid(authorization, parsed(body));
      else if (procedure === NSID.submitEvent) await this.event(authorization, parsed(body));
      else throw new XrpcError(404, 'MethodNotImplemented', 'There is no such procedure.');
      return { status: 200, body: { ok: true } };
    } catch (error) {
      if (error instanceof XrpcError) return { status: error.status, body: error.toJSON() };
      throw error;
    }
  }

  private async bid(authorization: string | undefined, body: unknown): Promise<void> {
    const { reader } = this.requesters;
    const { input } = await this.verifier.verify(SubmitBid, authorization, body);
    const bid = await reader.follow(input, Bids);
    const rfp = this.byRfp(bid.value.rfp.uri)[0]?.status.rfp;
    if (!rfp || !sameRef(rfp, bid.value.rfp))
      throw new XrpcError(409, 'RFPClosed', 'The bid does not refer to an open RFP of this installation.');
    // `deno` skips the check that the key belongs to the bidder. The auction, which knows the bidder's dialect, does
    // that check.
    await reader.verified(bid, 'deno');
    this.auctions.onPush(rfp, plainRef(bid));
  }

  private async event(authorization: string | undefined, body: unknown): Promise<void> {
    const { reader } = this.requesters;
    const { input } = await this.verifier.verify(SubmitEvent, authorization, body);
    const event = await reader.follow(input, Events);
    if (authorOf(event.value.receipt) !== authorOf(event))
      throw new XrpcError(403, 'Forbidden', "The event names another bidder's receipt.");
    const [contract] = this.byReceipt(event.value.receipt.uri);
    const { receipt, winner } = contract?.status ?? {};
    // An event can arrive before its receipt is recorded, or after its contract is gone. If it matters, polling finds
    // it later.
    if (contract && receipt && winner)
      this.contracts.onGuestReport(contract, await readGuestReport(reader, event, receipt, winner));
  }
}

function parsed(body: string): unknown {
  try {
    return JSON.parse(body);
  } catch {
    throw new XrpcError(400, 'InvalidRequest', 'body must be JSON.');
  }
}
