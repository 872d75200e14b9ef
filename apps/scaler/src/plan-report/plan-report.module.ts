import { Module } from '@nestjs/common';
import { PlanReportReconciler } from './plan-report.reconciler';

@Module({ providers: [PlanReportReconciler], exports: [PlanReportReconciler] })
export class PlanReportModule {}
