import { Hosting } from '@ebbtide/hosting';
import { authorOf, CallVerifier, Events, NSID, SubmitBid, SubmitEvent, XrpcError } from '@ebbtide/market';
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
import { NodeMarketSettings } from '../settings';
import { Auctions } from './auctions';
import { ContractLifecycle } from './contract-lifecycle';
import { Requesters } from './requesters';

@Catch(XrpcError)
class XrpcErrorFilter implements ExceptionFilter {
  catch(error: XrpcError, host: ArgumentsHost): void {
    void host.switchToHttp().getResponse<FastifyReply>().status(error.status).send(error.toJSON());
  }
}

/** What bidders push to us. A push only hurries things. */
@Controller('xrpc')
@UseFilters(XrpcErrorFilter)
export class PushesController {
  private readonly verifier: CallVerifier;

  constructor(
    { marketUrl, listen, bidders }: NodeMarketSettings,
    hosting: Hosting,
    requesters: Requesters,
    private readonly auctions: Auctions,
    private readonly contracts: ContractLifecycle,
  ) {
    const clustersOf = hosting.clusters.index(({ spec }) => spec.account);
    this.verifier = new CallVerifier(requesters.reader.identities, {
      url: marketUrl ?? `http://localhost:${listen.port}`,
      answersFor: (did) => clustersOf(did).length > 0,
      dealsWith: (did) => bidders.includes(did),
    });
  }

  @Post(NSID.submitBid)
  @HttpCode(200)
  async bid(
    @Headers('authorization') authorization: string | undefined,
    @Body() body: unknown,
  ): Promise<{ ok: true }> {
    this.auctions.notePush(authorOf(await this.verifier.verify(SubmitBid, authorization, body)));
    return { ok: true };
  }

  @Post(NSID.submitEvent)
  @HttpCode(200)
  async event(
    @Headers('authorization') authorization: string | undefined,
    @Body() body: unknown,
  ): Promise<{ ok: true }> {
    const pushed = await this.verifier.verify(SubmitEvent, authorization, body);
    this.contracts.noteEvent(authorOf(pushed), Events.schema.safeParse(pushed.record).data?.receipt.uri);
    return { ok: true };
  }
}
