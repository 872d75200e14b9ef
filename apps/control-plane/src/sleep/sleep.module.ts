import { Module } from '@nestjs/common';
import { Alarms } from './alarms';
import { Idleness } from './idleness';

/** Finds out whether a cluster is idle, and wakes a sleeping one for its CronJobs. */
@Module({ providers: [Alarms, Idleness], exports: [Idleness] })
export class SleepModule {}
