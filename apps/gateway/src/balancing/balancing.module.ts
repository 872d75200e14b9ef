import { Module } from '@nestjs/common';
import { NodesModule } from '../nodes/nodes.module';
import { Balancers } from './balancers';

/** The listeners of tenants' Services of type LoadBalancer. */
@Module({ imports: [NodesModule], providers: [Balancers], exports: [Balancers] })
export class BalancingModule {}
