import { Relay } from '@ebbtide/mesh';
import { Module } from '@nestjs/common';
import { NodesModule } from '../nodes/nodes.module';
import { NodeRulesController } from './node-rules.controller';
import { RELAY_PROVIDER } from './relay.provider';
import { WireguardPeers } from './wireguard-peers';

/** Tells nodes of their peers and NetworkPolicy rules, and relays pods' packets. */
@Module({
  imports: [NodesModule],
  controllers: [NodeRulesController],
  providers: [RELAY_PROVIDER, WireguardPeers],
  exports: [Relay],
})
export class NetworkModule {}
