import { Global, Module } from '@nestjs/common';
import { APP_GUARD } from '@nestjs/core';
import { Hosting } from './hosting';
import { JoinGuard } from './join.guard';
import { Tenants } from './tenants';

@Global()
@Module({
  providers: [Hosting, Tenants, { provide: APP_GUARD, useClass: JoinGuard }],
  exports: [Hosting, Tenants],
})
export class HostingModule {}
