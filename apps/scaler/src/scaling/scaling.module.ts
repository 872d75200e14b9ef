import { Module } from '@nestjs/common';
import { PlanReportModule } from '../plan-report/plan-report.module';
import { ScalingReconciler } from './scaling.reconciler';

@Module({ imports: [PlanReportModule], providers: [ScalingReconciler], exports: [ScalingReconciler] })
export class ScalingModule {}
