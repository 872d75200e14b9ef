import { Module } from '@nestjs/common';
import { BackupsModule } from '../backups/backups.module';
import { EtcdModule } from '../etcd/etcd.module';
import { RuntimeModule } from '../runtime/runtime.module';
import { SleepModule } from '../sleep/sleep.module';
import { StorageModule } from '../storage/storage.module';
import { Bootstrap } from './bootstrap';
import { ControlPlanes } from './control-planes';
import { ControlPlaneReconciler } from './control-plane.reconciler';

/** Starts, upgrades, stops and deletes each cluster's control plane, and puts it to sleep. */
@Module({
  imports: [BackupsModule, EtcdModule, RuntimeModule, SleepModule, StorageModule],
  providers: [Bootstrap, ControlPlanes, ControlPlaneReconciler],
})
export class LifecycleModule {}
