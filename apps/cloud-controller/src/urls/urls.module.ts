import { Module } from '@nestjs/common';
import { DomainsModule } from '../domains/domains.module';
import { IngressModule } from '../ingress/ingress.module';
import { LoadBalancersModule } from '../load-balancers/load-balancers.module';
import { UrlsController } from './urls.controller';

@Module({ imports: [DomainsModule, IngressModule, LoadBalancersModule], controllers: [UrlsController] })
export class UrlsModule {}
