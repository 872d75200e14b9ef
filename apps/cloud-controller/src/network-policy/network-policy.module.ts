import { Module } from '@nestjs/common';
import { NetworkPolicyReconciler } from './network-policy.reconciler';

@Module({ providers: [NetworkPolicyReconciler] })
export class NetworkPolicyModule {}
