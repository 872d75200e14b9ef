import { Module } from '@nestjs/common';
import { AccountsModule } from '../accounts/accounts.module';
import { ActivityModule } from '../activity/activity.module';
import { Callers } from './callers';
import { Front } from './front';
import { OpenStreams } from './open-streams';
import { Upstreams } from './upstreams';

/** Passes tenants' Kubernetes requests to their API servers. */
@Module({
  imports: [AccountsModule, ActivityModule],
  providers: [Callers, Front, OpenStreams, Upstreams],
  exports: [Front],
})
export class ApiProxyModule {}
