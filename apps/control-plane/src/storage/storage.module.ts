import { Module } from '@nestjs/common';
import { EtcdModule } from '../etcd/etcd.module';
import { RuntimeModule } from '../runtime/runtime.module';
import { StorageLimitReconciler } from './storage-limit.reconciler';
import { StorageReviewController } from './storage-review.controller';

/** Measures each cluster's use of etcd, and enforces its storage limit. */
@Module({
  imports: [EtcdModule, RuntimeModule],
  controllers: [StorageReviewController],
  providers: [StorageLimitReconciler],
  exports: [StorageLimitReconciler],
})
export class StorageModule {}
