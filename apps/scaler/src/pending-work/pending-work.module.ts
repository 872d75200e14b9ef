import { Module } from '@nestjs/common';
import { PendingWorkReconciler } from './pending-work.reconciler';

@Module({ providers: [PendingWorkReconciler] })
export class PendingWorkModule {}
