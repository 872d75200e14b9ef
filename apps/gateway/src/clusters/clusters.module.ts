import { Module } from '@nestjs/common';
import { AccountsModule } from '../accounts/accounts.module';
import { ControlPlaneModule } from '../control-plane/control-plane.module';
import { ApplyController } from './apply.controller';
import { AuditController } from './audit.controller';
import { BackupsController } from './backups.controller';
import { ChangeStreams } from './change-streams';
import { ClusterApplier } from './cluster-applier';
import { ClusterCreation } from './cluster-creation';
import { ClusterUpdates } from './cluster-updates';
import { ClustersController } from './clusters.controller';
import { DefaultsController } from './defaults.controller';
import { ExpiryReconciler } from './expiry.reconciler';
import { Explanations } from './explanations';
import { GrantsController } from './grants.controller';
import { SecretsController } from './secrets.controller';
import { Shares } from './shares';
import { SharesController } from './shares.controller';
import { VersionsController } from './versions.controller';

/** The HTTP API of clusters. */
@Module({
  imports: [AccountsModule, ControlPlaneModule],
  controllers: [
    ApplyController,
    AuditController,
    BackupsController,
    ClustersController,
    DefaultsController,
    GrantsController,
    SecretsController,
    SharesController,
    VersionsController,
  ],
  providers: [
    ChangeStreams,
    ClusterApplier,
    ClusterCreation,
    ClusterUpdates,
    ExpiryReconciler,
    Explanations,
    Shares,
  ],
  exports: [Shares],
})
export class ClustersModule {}
