import { Module } from '@nestjs/common';
import { LoadController } from './load.controller';
import { LoadReconciler } from './load.reconciler';

@Module({ controllers: [LoadController], providers: [LoadReconciler] })
export class LoadModule {}
