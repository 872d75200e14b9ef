import {
  AgentLogRequest,
  JoinRequest,
  UnsupportedArchitectureRequest,
  type AgentLogReply,
  type JoinReply,
  type TunnelListenerReply,
  type UnsupportedArchitectureReply,
  type UserDataReply,
  type UserDataRequest,
} from '@ebbtide/sdk';
import { Handles, validated } from '@ebbtide/service';
import {
  Body,
  Controller,
  Get,
  Headers,
  HttpCode,
  Param,
  Post,
  StreamableFile,
  UseGuards,
} from '@nestjs/common';
import { MarketRate } from '../rate-limits/rate-limiter';
import { NodeBundle } from './node-bundle';
import { NodeJoiner } from './node-joiner';
import { Tunnels } from './tunnels';

/** The routes and commands that a guest needs to become a node. */
@Controller('v1/nodes')
@UseGuards(MarketRate)
export class NodesController {
  constructor(
    private readonly bundle: NodeBundle,
    private readonly joining: NodeJoiner,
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

  /** Downloads a node bundle, which has the programs that a node runs, or one of its parts. @produces application/gzip */
  @Get('bundles/:sha256')
  download(@Param('sha256') sha256: string): Promise<StreamableFile> {
    return this.bundle.open(sha256);
  }

  /** Joins a guest to its cluster as a node. The guest authenticates with a workload token from its bidder. */
  @Post('join')
  @HttpCode(200)
  join(
    @Headers('authorization') authorization: string | undefined,
    @Body(validated(JoinRequest)) request: JoinRequest,
  ): Promise<JoinReply> {
    return this.joining.join(authorization, request);
  }

  /** Stores a guest's last log lines. The guest authenticates with a workload token from its bidder. */
  @Post('log')
  @HttpCode(200)
  log(
    @Headers('authorization') authorization: string | undefined,
    @Body(validated(AgentLogRequest)) request: AgentLogRequest,
  ): Promise<AgentLogReply> {
    return this.joining.storeLog(authorization, request);
  }

  /** Fails the NodeClaim of a guest whose CPU can't run the node bundle. The guest authenticates with a workload token from its bidder. */
  @Post('unsupported-architecture')
  @HttpCode(200)
  unsupportedArchitecture(
    @Headers('authorization') authorization: string | undefined,
    @Body(validated(UnsupportedArchitectureRequest)) request: UnsupportedArchitectureRequest,
  ): Promise<UnsupportedArchitectureReply> {
    return this.joining.reportArchitecture(authorization, request);
  }
}
