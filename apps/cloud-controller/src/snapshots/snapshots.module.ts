import { Module } from '@nestjs/common';
import { Snapshots } from './snapshots';
import { SnapshotsController } from './snapshots.controller';

@Module({ controllers: [SnapshotsController], providers: [Snapshots], exports: [Snapshots] })
export class SnapshotsModule {}
