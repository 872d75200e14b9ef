import { Module } from '@nestjs/common';
import { AccountsModule } from '../accounts/accounts.module';
import { ClustersModule } from '../clusters/clusters.module';
import { ControlPlaneModule } from '../control-plane/control-plane.module';
import { NodesModule } from '../nodes/nodes.module';
import { ImagesController } from './images.controller';
import { NodeImages } from './node-images';

/** Takes a cluster's own container images from its owner, and serves them to its nodes. */
@Module({
  imports: [AccountsModule, ClustersModule, ControlPlaneModule, NodesModule],
  controllers: [ImagesController],
  providers: [NodeImages],
})
export class ImagesModule {}
