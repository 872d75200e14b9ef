import { Global, Module } from '@nestjs/common';
import { Hosting } from './hosting';
import { Tenants } from './tenants';

@Global()
@Module({ providers: [Hosting, Tenants], exports: [Hosting, Tenants] })
export class HostingModule {}
