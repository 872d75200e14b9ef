import { Module } from '@nestjs/common';
import { AccountsModule } from '../accounts/accounts.module';
import { ClustersModule } from '../clusters/clusters.module';
import { MeteringModule } from '../metering/metering.module';
import { AccountStreams } from './account-streams';
import { ConsoleController } from './console.controller';
import { Plans } from './plans';

/** The routes that only the web console calls. */
@Module({
  imports: [AccountsModule, ClustersModule, MeteringModule],
  controllers: [ConsoleController],
  providers: [AccountStreams, Plans],
})
export class ConsoleModule {}
