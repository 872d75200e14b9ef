import { Module } from '@nestjs/common';
import { ArchiveModule } from '../archive/archive.module';
import { EtcdModule } from '../etcd/etcd.module';
import { VolumesModule } from '../volumes/volumes.module';
import { BackupsController } from './backups.controller';
import { Restores } from './restores';
import { BackupSchedule } from './schedule';
import { Snapshots } from './snapshots';
import { StoredBackups } from './stored-backups';
import { RestoreReconciler } from './restore.reconciler';
import { VolumeRestores } from './volume-restores';

/** Backups on request and on a schedule, and restores. */
@Module({
  imports: [ArchiveModule, EtcdModule, VolumesModule],
  controllers: [BackupsController],
  providers: [BackupSchedule, Restores, Snapshots, StoredBackups, RestoreReconciler, VolumeRestores],
  exports: [StoredBackups],
})
export class BackupsModule {}
