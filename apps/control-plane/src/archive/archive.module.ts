import { Archive, DiskArchive, RemoteArchive } from '@ebbtide/archive';
import { Module } from '@nestjs/common';
import { ControlPlaneSettings } from '../settings';
import { AuditController } from './audit.controller';

/** Where stored backups and audit logs are kept: on this host, or by the archive app. */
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
