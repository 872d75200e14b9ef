import { Module } from '@nestjs/common';
import { CronWakeReconciler } from './cron-wake.reconciler';
import { Idleness } from './idleness';

/** Finds out whether a cluster is idle, and wakes a sleeping one for its CronJobs. */
@Module({ providers: [CronWakeReconciler, Idleness], exports: [Idleness] })
export class SleepModule {}
