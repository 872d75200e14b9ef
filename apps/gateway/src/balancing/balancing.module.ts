import { Module } from '@nestjs/common';
import { ActivityModule } from '../activity/activity.module';
import { NodesModule } from '../nodes/nodes.module';
import { Balancers } from './balancers';

/** The listeners of tenants' Services of type LoadBalancer. */
@Module({ imports: [ActivityModule, NodesModule], providers: [Balancers], exports: [Balancers] })
export class BalancingModule {}
