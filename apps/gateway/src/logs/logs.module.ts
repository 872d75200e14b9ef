import { Module } from '@nestjs/common';
import { AccountsModule } from '../accounts/accounts.module';
import { ClustersModule } from '../clusters/clusters.module';
import { ControlPlaneModule } from '../control-plane/control-plane.module';
import { NodesModule } from '../nodes/nodes.module';
import { LogCollectionController } from './collection.controller';
import { LogCollectionReconciler } from './collection.reconciler';
import { LogStore } from './log-store';
import { LogsController } from './logs.controller';

/** Collects the output of containers from their nodes, and serves what is kept. */
@Module({
  imports: [AccountsModule, ClustersModule, ControlPlaneModule, NodesModule],
  controllers: [LogCollectionController, LogsController],
  providers: [LogCollectionReconciler, LogStore],
})
export class LogsModule {}
