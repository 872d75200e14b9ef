import { Module } from '@nestjs/common';
import { Compactor } from './compactor';
import { SharedEtcd } from './shared-etcd';

/** The shared etcd: a prefix and a user for each cluster, and compaction. */
@Module({ providers: [SharedEtcd, Compactor], exports: [SharedEtcd] })
export class EtcdModule {}
