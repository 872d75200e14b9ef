import { HostingModule } from '@ebbtide/hosting';
import { Module } from '@nestjs/common';
import { ExplainModule } from './explain/explain.module';
import { HeapModule } from './heap/heap.module';
import { HibernationModule } from './hibernation/hibernation.module';
import { LoadModule } from './load/load.module';
import { PendingWorkModule } from './pending-work/pending-work.module';
import { ScalingModule } from './scaling/scaling.module';

@Module({
  imports: [
    HostingModule,
    ScalingModule,
    HibernationModule,
    ExplainModule,
    LoadModule,
    PendingWorkModule,
    HeapModule,
  ],
})
export class AppModule {}
