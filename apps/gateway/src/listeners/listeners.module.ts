import { Module } from '@nestjs/common';
import { ApiProxyModule } from '../api-proxy/api-proxy.module';
import { BalancingModule } from '../balancing/balancing.module';
import { EgressModule } from '../egress/egress.module';
import { IngressModule } from '../ingress/ingress.module';
import { NodesModule } from '../nodes/nodes.module';
import { PublicCertificateModule } from '../public-certificate/public-certificate.module';
import { Listeners } from './listeners';

@Module({
  imports: [
    ApiProxyModule,
    BalancingModule,
    EgressModule,
    IngressModule,
    NodesModule,
    PublicCertificateModule,
  ],
  providers: [Listeners],
})
export class ListenersModule {}
