import { HostingModule } from '@ebbtide/hosting';
import { Module } from '@nestjs/common';
import { AdmissionModule } from './admission/admission.module';
import { ClusterStatusModule } from './cluster-status/cluster-status.module';
import { ContractsModule } from './contracts/contracts.module';
import { FaultsModule } from './faults/faults.module';
import { InfraModule } from './infra/infra.module';
import { LifecycleModule } from './lifecycle/lifecycle.module';
import { ProvisioningModule } from './provisioning/provisioning.module';
import { SnapshotsModule } from './snapshots/snapshots.module';

@Module({
  imports: [
    HostingModule,
    ProvisioningModule,
    InfraModule,
    ContractsModule,
    AdmissionModule,
    LifecycleModule,
    FaultsModule,
    ClusterStatusModule,
    SnapshotsModule,
  ],
})
export class AppModule {}
