import { Module } from '@nestjs/common';
import { Compactor } from './compactor';
import { Store } from './store';

/** The shared etcd: a prefix and a user for each cluster, and compaction. */
@Module({ providers: [Store, Compactor], exports: [Store] })
export class EtcdModule {}
