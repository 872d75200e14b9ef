import { SharedClustersModule } from '@ebbtide/clusters';
import { Module } from '@nestjs/common';
import { AccountLifecycleModule } from './account-lifecycle/account-lifecycle.module';
import { ConsoleModule } from './console/console.module';
import { ListenersModule } from './listeners/listeners.module';
import { LogsModule } from './logs/logs.module';
import { VolumesModule } from './volumes/volumes.module';

@Module({
  imports: [SharedClustersModule, AccountLifecycleModule, ConsoleModule, ListenersModule, LogsModule, VolumesModule],
})
export class AppModule {}
