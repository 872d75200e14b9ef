import { SharedClustersModule } from '@ebbtide/clusters';
import { Module } from '@nestjs/common';
import { AccountLifecycleModule } from './account-lifecycle/account-lifecycle.module';
import { ConsoleModule } from './console/console.module';
import { ImagesModule } from './images/images.module';
import { ListenersModule } from './listeners/listeners.module';
import { LogsModule } from './logs/logs.module';
import { VolumesModule } from './volumes/volumes.module';

@Module({
  imports: [
    SharedClustersModule,
    AccountLifecycleModule,
    ConsoleModule,
    ImagesModule,
    ListenersModule,
    LogsModule,
    VolumesModule,
  ],
})
export class AppModule {}
