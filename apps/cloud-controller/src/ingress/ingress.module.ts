import { Module } from '@nestjs/common';
import { DomainsModule } from '../domains/domains.module';
import { IngressReconciler } from './ingress.reconciler';
import { StoredRoutes } from './stored-routes';

@Module({ imports: [DomainsModule], providers: [IngressReconciler, StoredRoutes], exports: [StoredRoutes] })
export class IngressModule {}
