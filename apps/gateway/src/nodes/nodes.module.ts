import { Module } from '@nestjs/common';
import { RateLimitsModule } from '../rate-limits/rate-limits.module';
import { NodeBundle } from './node-bundle';
import { NodeJoiner } from './node-joiner';
import { NodeRequests } from './node-requests';
import { NodesController } from './nodes.controller';
import { Tunnels } from './tunnels';

/** Lets guests join as nodes, and holds their tunnels. */
@Module({
  imports: [RateLimitsModule],
  controllers: [NodesController],
  providers: [NodeJoiner, NodeBundle, NodeRequests, Tunnels.provider],
  exports: [NodeRequests, Tunnels],
})
export class NodesModule {}
