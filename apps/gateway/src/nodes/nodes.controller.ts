import {
  AgentLogRequest,
  JoinRequest,
  type AgentLogReply,
  type JoinReply,
  type TunnelListenerReply,
  type UserDataReply,
  type UserDataRequest,
} from '@ebbtide/sdk';
import { Handles, validated } from '@ebbtide/service';
import { Body, Controller, Get, Headers, HttpCode, Param, Post, StreamableFile } from '@nestjs/common';
import { Joining } from './joining';
import { NodeBundle } from './node-bundle';
import { Tunnels } from './tunnels';

/** What a guest needs to become a node. */
@Controller('v1/nodes')
export class NodesController {
  constructor(
    private readonly bundle: NodeBundle,
    private readonly joining: Joining,
    private readonly tunnels: Tunnels,
  ) {}

  @Handles('ebb.v1.gateway.tunnel-listener')
  tunnelListener(): TunnelListenerReply {
    return this.tunnels.listener();
  }

  @Handles('ebb.v1.gateway.user-data')
  userData(request: UserDataRequest): Promise<UserDataReply> {
    return this.bundle.userData(request);
  }

  @Get('bundles/:sha256')
  async download(@Param('sha256') sha256: string): Promise<StreamableFile> {
    const { content, length } = await this.bundle.open(sha256);
    return new StreamableFile(content, { type: 'application/gzip', length });
  }

  @Post('join')
  @HttpCode(200)
  join(
    @Headers('authorization') authorization: string | undefined,
    @Body(validated(JoinRequest)) request: JoinRequest,
  ): Promise<JoinReply> {
    return this.joining.join(authorization, request);
  }

  @Post('log')
  @HttpCode(200)
  log(
    @Headers('authorization') authorization: string | undefined,
    @Body(validated(AgentLogRequest)) request: AgentLogRequest,
  ): Promise<AgentLogReply> {
    return this.joining.keepLog(authorization, request);
  }
}
