import { Module } from '@nestjs/common';
import { AccountsModule } from '../accounts/accounts.module';
import { ClustersModule } from '../clusters/clusters.module';
import { MeteringModule } from '../metering/metering.module';
import { AccountReconciler } from './account.reconciler';
import { NamespaceReconciler } from './namespace.reconciler';

@Module({
  imports: [AccountsModule, ClustersModule, MeteringModule],
  providers: [AccountReconciler, NamespaceReconciler],
})
export class AccountLifecycleModule {}
