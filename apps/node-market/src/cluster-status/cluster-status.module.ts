import { Module } from '@nestjs/common';
import { AccountsModule } from '../accounts/accounts.module';
import { ClusterStatusReconciler } from './cluster-status.reconciler';

/** Writes node-market's part of each Cluster's status. */
@Module({ imports: [AccountsModule], providers: [ClusterStatusReconciler] })
export class ClusterStatusModule {}
