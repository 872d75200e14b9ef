import { Module } from '@nestjs/common';
import { MetricsApi } from './metrics-api';
import { ResourceUsage } from './usage';

/** Serves `metrics.k8s.io` in each tenant cluster. */
@Module({ providers: [MetricsApi, ResourceUsage], exports: [MetricsApi] })
export class MetricsApiModule {}
