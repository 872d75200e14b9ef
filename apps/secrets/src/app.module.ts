import { HostingModule } from '@ebbtide/hosting';
import { Module } from '@nestjs/common';
import { ClustersModule } from './clusters/clusters.module';
import { StoreModule } from './store/store.module';

@Module({ imports: [HostingModule, StoreModule, ClustersModule] })
export class AppModule {}
