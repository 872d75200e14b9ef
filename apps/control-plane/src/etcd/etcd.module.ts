import { Module } from '@nestjs/common';
import { Compactor } from './compactor';
import { EtcdController } from './etcd.controller';
import { SharedEtcd } from './shared-etcd';

/** The shared etcd: a prefix and a user for each cluster, and compaction. */
@Module({ controllers: [EtcdController], providers: [SharedEtcd, Compactor], exports: [SharedEtcd] })
export class EtcdModule {}
