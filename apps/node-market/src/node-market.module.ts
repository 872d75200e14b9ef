import { HostingModule } from '@ebbtide/hosting';
import { Module } from '@nestjs/common';
import { Admission } from './claims/admission';
import { BackoffReporter } from './claims/backoff-reporter';
import { ClaimLifecycle } from './claims/claim-lifecycle';
import { ClaimPruner } from './claims/claim-pruner';
import { ClaimStatuses } from './claims/claim-statuses';
import { CommandsController } from './claims/commands.controller';
import { NodeViews } from './claims/node-views';
import { Provisioning } from './claims/provisioning';
import { TenantEvents } from './claims/tenant-events';
import { Auctions } from './contracts/auctions';
import { ContractLifecycle } from './contracts/contract-lifecycle';
import { PushesController } from './contracts/pushes.controller';
import { Requesters } from './contracts/requesters';
import { InfraKeeper } from './infra/infra-keeper';
import { Rentals } from './infra/rentals';
import { SnapshotPublisher } from './snapshots/snapshot-publisher';

@Module({
  imports: [HostingModule],
  controllers: [CommandsController, PushesController],
  providers: [
    Provisioning,
    Admission,
    ClaimStatuses,
    NodeViews,
    ClaimLifecycle,
    BackoffReporter,
    ClaimPruner,
    TenantEvents,
    Rentals,
    InfraKeeper,
    Requesters,
    Auctions,
    ContractLifecycle,
    SnapshotPublisher,
  ],
})
export class NodeMarketModule {}
