import { Hosting } from '@ebbtide/hosting';
import { Module } from '@nestjs/common';
import { ArchiveModule } from '../archive/archive.module';
import { EtcdModule } from '../etcd/etcd.module';
import { ControlPlaneSettings } from '../settings';
import { PvcDisks, Disks, FolderDisks } from './disks';
import { VolumeMetrics } from './volume-metrics';
import { VolumeReportsController } from './volume-reports.controller';
import { VolumeServers } from './volume-servers';
import { VolumeReconciler } from './volume.reconciler';

/** Durable volumes' disks and servers. */
@Module({
  imports: [ArchiveModule, EtcdModule],
  controllers: [VolumeReportsController],
  providers: [
    {
      provide: Disks,
      inject: [ControlPlaneSettings, Hosting],
      useFactory: ({ runtime, stateDir, pods }: ControlPlaneSettings, { api }: Hosting) =>
        runtime === 'process' ? new FolderDisks(stateDir) : new PvcDisks(api, pods.volumes?.storageClass),
    },
    VolumeMetrics,
    VolumeReconciler,
    VolumeServers,
  ],
  exports: [VolumeServers],
})
export class VolumesModule {}
