import { Module } from '@nestjs/common';
import { AccountsModule } from '../accounts/accounts.module';
import { ClustersModule } from '../clusters/clusters.module';
import { ControlPlaneModule } from '../control-plane/control-plane.module';
import { NodesModule } from '../nodes/nodes.module';
import { NodeVolumeAccess } from './node-access';
import { VolumesController } from './volumes.controller';

/** Lists a cluster's volumes, and connects nodes to volume servers. */
@Module({
  imports: [AccountsModule, ClustersModule, ControlPlaneModule, NodesModule],
  controllers: [VolumesController],
  providers: [NodeVolumeAccess],
})
export class VolumesModule {}
