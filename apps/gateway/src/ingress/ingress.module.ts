import { Module } from '@nestjs/common';
import { ActivityModule } from '../activity/activity.module';
import { NodesModule } from '../nodes/nodes.module';
import { Certificates } from './certificates';
import { IngressListeners } from './ingress-listeners';
import { IngressProxy } from './ingress-proxy';
import { Router } from './router';

/** Serves tenants' Ingresses. */
@Module({
  imports: [ActivityModule, NodesModule],
  providers: [Certificates, IngressListeners, IngressProxy, Router],
  exports: [IngressListeners],
})
export class IngressModule {}
