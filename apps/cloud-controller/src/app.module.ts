import { HostingModule } from '@ebbtide/hosting';
import { Module } from '@nestjs/common';
import { LoadBalancersModule } from './load-balancers/load-balancers.module';
import { NetworkPolicyModule } from './network-policy/network-policy.module';
import { NodesModule } from './nodes/nodes.module';
import { SigningRequestsModule } from './signing-requests/signing-requests.module';
import { SnapshotsModule } from './snapshots/snapshots.module';
import { DurableVolumesModule } from './volumes/durable/durable-volumes.module';
import { VolumesModule } from './volumes/volumes.module';
import { WebhooksModule } from './webhooks/webhooks.module';

@Module({
  imports: [
    HostingModule,
    SnapshotsModule,
    NodesModule,
    LoadBalancersModule,
    VolumesModule,
    DurableVolumesModule,
    WebhooksModule,
    SigningRequestsModule,
    NetworkPolicyModule,
  ],
})
export class AppModule {}
