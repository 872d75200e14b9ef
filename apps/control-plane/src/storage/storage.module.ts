import { Module } from '@nestjs/common';
import { EtcdModule } from '../etcd/etcd.module';
import { RuntimeModule } from '../runtime/runtime.module';
import { StorageCaps } from './storage-caps';
import { StorageReviewController } from './storage-review.controller';

/** Measures each cluster's use of etcd, and enforces its storage limit. */
@Module({
  imports: [EtcdModule, RuntimeModule],
  controllers: [StorageReviewController],
  providers: [StorageCaps],
  exports: [StorageCaps],
})
export class StorageModule {}
