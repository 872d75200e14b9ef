import { Bus } from '@ebbtide/sdk';
import { Body, Controller, Headers, Param, Post, Res, UseGuards } from '@nestjs/common';
import type { FastifyReply } from 'fastify';
import { MarketRate } from '../rate-limits/rate-limiter';

/** Lets bidders reach node-market at the gateway's public address. */
@Controller('xrpc')
@UseGuards(MarketRate)
export class PushesController {
  constructor(private readonly bus: Bus) {}

  /** Receives a bid or an event that a bidder pushes with its atproto service token. @produces application/json */
  @Post(':procedure')
  async pass(
    @Param('procedure') procedure: string,
    @Headers('authorization') authorization: string | undefined,
    @Body() body: unknown,
    @Res() reply: FastifyReply,
  ): Promise<void> {
    const push = { procedure, authorization: authorization || undefined, body: JSON.stringify(body ?? null) };
    const answer = await this.bus.send('ebb.v1.node-market.push', push);
    await reply.status(answer.status).send(answer.body);
  }
}
