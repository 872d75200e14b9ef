import { Module } from '@nestjs/common';
import { AccountsModule } from '../accounts/accounts.module';
import { ClustersModule } from '../clusters/clusters.module';
import { MeteringModule } from '../metering/metering.module';
import { AccountLifecycle } from './account-lifecycle';

@Module({ imports: [AccountsModule, ClustersModule, MeteringModule], providers: [AccountLifecycle] })
export class AccountLifecycleModule {}
