import { Archive, DiskArchive, RemoteArchive } from '@ebbtide/archive';
import { Module } from '@nestjs/common';
import { ControlPlaneSettings } from '../settings';
import { AuditController } from './audit.controller';

/** Provides the storage for backups and audit logs: a folder on this host, or the archive app. */
@Module({
  controllers: [AuditController],
  providers: [
    {
      provide: Archive,
      inject: [ControlPlaneSettings],
      useFactory: ({
        runtime,
        stateDir,
        backupDir,
        diskReserve,
        archiveUrl,
        archiveTls,
      }: ControlPlaneSettings) =>
        runtime === 'process'
          ? new DiskArchive(stateDir, backupDir, diskReserve)
          : new RemoteArchive(archiveUrl, archiveTls),
    },
  ],
  exports: [Archive],
})
export class ArchiveModule {}
