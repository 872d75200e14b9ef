import { Module } from '@nestjs/common';
import { ArchiveModule } from '../archive/archive.module';
import { LogErasureReconciler } from './log-erasure.reconciler';
import { LogsController } from './logs.controller';

/** Stores the containers' output that the gateway collects, and erases it when it is due. */
@Module({ imports: [ArchiveModule], controllers: [LogsController], providers: [LogErasureReconciler] })
export class LogsModule {}
