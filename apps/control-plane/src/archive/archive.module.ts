import { Archive, DiskArchive, RemoteArchive } from '@ebbtide/archive';
import { Clock } from '@ebbtide/clock';
import { Module } from '@nestjs/common';
import { ControlPlaneSettings } from '../settings';
import { AuditController } from './audit.controller';

/** Provides the storage for backups and audit logs: a folder on this host, or the archive app. */
@Module({
  controllers: [AuditController],
  providers: [
    {
      provide: Archive,
      inject: [ControlPlaneSettings, Clock],
      useFactory: (settings: ControlPlaneSettings, clock: Clock) =>
        settings.runtime === 'process'
          ? new DiskArchive(clock, settings.stateDir, settings.backupDir, settings.diskReserve)
          : new RemoteArchive(settings.archiveUrl, settings.archiveTls),
    },
  ],
  exports: [Archive],
})
export class ArchiveModule {}
