import { Module } from '@nestjs/common';
import { MetricsApi } from './metrics-api';
import { Usage } from './usage';

/** Serves `metrics.k8s.io` in each tenant cluster. */
@Module({ providers: [MetricsApi, Usage], exports: [MetricsApi] })
export class MetricsApiModule {}
