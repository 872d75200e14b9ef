import { HostingModule } from '@ebbtide/hosting';
import { Module } from '@nestjs/common';
import { DomainsModule } from './domains/domains.module';
import { IngressModule } from './ingress/ingress.module';
import { LoadBalancersModule } from './load-balancers/load-balancers.module';
import { NetworkPolicyModule } from './network-policy/network-policy.module';
import { NodesModule } from './nodes/nodes.module';
import { SigningRequestsModule } from './signing-requests/signing-requests.module';
import { SnapshotsModule } from './snapshots/snapshots.module';
import { UrlsModule } from './urls/urls.module';
import { DurableVolumesModule } from './volumes/durable/durable-volumes.module';
import { VolumesModule } from './volumes/volumes.module';
import { WebhooksModule } from './webhooks/webhooks.module';

@Module({
  imports: [
    HostingModule,
    SnapshotsModule,
    NodesModule,
    LoadBalancersModule,
    IngressModule,
    DomainsModule,
    UrlsModule,
    VolumesModule,
    DurableVolumesModule,
    WebhooksModule,
    SigningRequestsModule,
    NetworkPolicyModule,
  ],
})
export class AppModule {}
