import { Module } from '@nestjs/common';
import { LoadBalancerReconciler } from './load-balancer.reconciler';

@Module({ providers: [LoadBalancerReconciler], exports: [LoadBalancerReconciler] })
export class LoadBalancersModule {}
