import { Bus, type PushReply, type PushRequest } from '@ebbtide/sdk';
import { Handles, Leadership } from '@ebbtide/service';
import { Body, Controller, Headers, Param, Post, Res } from '@nestjs/common';
import type { FastifyReply } from 'fastify';
import { Pushes } from './pushes';

/** Receives bidders' pushes. Only the leader runs auctions, so a standby replica forwards each push to it over NATS. */
@Controller('xrpc')
export class PushesController {
  constructor(
    private readonly pushes: Pushes,
    private readonly leadership: Leadership,
    private readonly bus: Bus,
  ) {}

  @Post(':procedure')
  async overHttp(
    @Param('procedure') procedure: string,
    @Headers('authorization') authorization: string | undefined,
    @Body() body: unknown,
    @Res() reply: FastifyReply,
  ): Promise<void> {
    const push = { procedure, authorization: authorization || undefined, body: JSON.stringify(body ?? null) };
    const answer = await (this.leadership.holds
      ? this.pushes.handle(push)
      : this.bus.send('ebb.v1.node-market.push', push));
    await reply.status(answer.status).send(answer.body);
  }

  @Handles('ebb.v1.node-market.push')
  overNats(push: PushRequest): Promise<PushReply> {
    return this.pushes.handle(push);
  }
}
