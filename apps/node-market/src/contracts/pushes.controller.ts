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
} from '@ebbtide/market';
import type { ComputeContract } from '@ebbtide/sdk';
import {
  Body,
  Catch,
  Controller,
  Headers,
  HttpCode,
  Post,
  UseFilters,
  type ArgumentsHost,
  type ExceptionFilter,
} from '@nestjs/common';
import type { FastifyReply } from 'fastify';
import { Rentals } from '../infra/rentals';
import { NodeMarketSettings } from '../settings';
import { Auctions } from './auctions';
import { readNews } from './bidder-events';
import { ContractLifecycle } from './contract-lifecycle';
import { Requesters } from './requesters';

@Catch(XrpcError)
class XrpcErrorFilter implements ExceptionFilter {
  catch(error: XrpcError, host: ArgumentsHost): void {
    void host.switchToHttp().getResponse<FastifyReply>().status(error.status).send(error.toJSON());
  }
}

/** What bidders push to us. A push only hurries things, and its record is read back from its author's PDS. */
@Controller('xrpc')
@UseFilters(XrpcErrorFilter)
export class PushesController {
  private readonly verifier: CallVerifier;
  private readonly byRfp: (uri: string) => ComputeContract[];
  private readonly byReceipt: (uri: string) => ComputeContract[];

  constructor(
    { marketUrl, listen, bidders }: NodeMarketSettings,
    hosting: Hosting,
    rentals: Rentals,
    private readonly requesters: Requesters,
    private readonly auctions: Auctions,
    private readonly contracts: ContractLifecycle,
  ) {
    const clustersOf = hosting.clusters.index(({ spec }) => spec.account);
    const wonBy = rentals.contracts.index(({ status }) => status.winner?.bidder ?? '');
    this.byRfp = rentals.contracts.index(({ status }) => status.rfp?.uri ?? '');
    this.byReceipt = rentals.contracts.index(({ status }) => status.receipt?.uri ?? '');
    this.verifier = new CallVerifier(requesters.reader.identities, {
      url: marketUrl ?? `http://localhost:${listen.port}`,
      answersFor: (did) => clustersOf(did).length > 0,
      dealsWith: (did) =>
        did !== '' && (bidders.includes(did) || auctions.hasAsked(did) || wonBy(did).length > 0),
    });
  }

  @Post(NSID.submitBid)
  @HttpCode(200)
  async bid(
    @Headers('authorization') authorization: string | undefined,
    @Body() body: unknown,
  ): Promise<{ ok: true }> {
    const { reader } = this.requesters;
    const bid = await reader.follow(await this.verifier.verify(SubmitBid, authorization, body), Bids);
    const rfp = this.byRfp(bid.value.rfp.uri)[0]?.status.rfp;
    if (!rfp || !sameRef(rfp, bid.value.rfp))
      throw new XrpcError(409, 'RFPClosed', 'The bid names no open RFP of ours.');
    // The auction, which knows the bidder's dialect, checks the key's binding.
    await reader.verified(bid, 'deno');
    this.auctions.notePush(rfp, plainRef(bid));
    return { ok: true };
  }

  @Post(NSID.submitEvent)
  @HttpCode(200)
  async event(
    @Headers('authorization') authorization: string | undefined,
    @Body() body: unknown,
  ): Promise<{ ok: true }> {
    const { reader } = this.requesters;
    const event = await reader.follow(await this.verifier.verify(SubmitEvent, authorization, body), Events);
    if (authorOf(event.value.receipt) !== authorOf(event))
      throw new XrpcError(403, 'Forbidden', "The event names another bidder's receipt.");
    const [contract] = this.byReceipt(event.value.receipt.uri);
    const { receipt, winner } = contract?.status ?? {};
    // An event can overtake its receipt, or outlast its contract. It is found by its key if it matters.
    if (contract && receipt && winner)
      this.contracts.noteNews(contract, await readNews(reader, event, receipt, winner));
    return { ok: true };
  }
}
