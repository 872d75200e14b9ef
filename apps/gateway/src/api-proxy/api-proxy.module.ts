import { Module } from '@nestjs/common';
import { AccountsModule } from '../accounts/accounts.module';
import { ActivityModule } from '../activity/activity.module';
import { ApiProxy } from './api-proxy';
import { CallerAuthenticator } from './caller-authenticator';
import { OpenStreams } from './open-streams';
import { Upstreams } from './upstreams';

/** Passes tenants' Kubernetes requests to their API servers. */
@Module({
  imports: [AccountsModule, ActivityModule],
  providers: [CallerAuthenticator, ApiProxy, OpenStreams, Upstreams],
  exports: [ApiProxy],
})
export class ApiProxyModule {}
