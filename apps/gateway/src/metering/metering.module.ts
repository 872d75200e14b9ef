import { Module } from '@nestjs/common';
import { ClusterMetrics } from './cluster-metrics';
import { Meter } from './meter';

/** Records each account's usage, and reports metrics of all clusters. */
@Module({ providers: [ClusterMetrics, Meter], exports: [Meter] })
export class MeteringModule {}
