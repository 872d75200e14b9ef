import { Module } from '@nestjs/common';
import { ControlPlaneModule } from '../control-plane/control-plane.module';
import { MetricsApiModule } from '../metrics-api/metrics-api.module';
import { NetworkModule } from '../network/network.module';
import { NodesModule } from '../nodes/nodes.module';
import { PlacementModule } from '../placement/placement.module';
import { Egress } from './egress';

@Module({
  imports: [ControlPlaneModule, MetricsApiModule, NetworkModule, NodesModule, PlacementModule],
  providers: [Egress],
  exports: [Egress],
})
export class EgressModule {}
