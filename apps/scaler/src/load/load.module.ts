import { Module } from '@nestjs/common';
import { ScalingModule } from '../scaling/scaling.module';
import { LoadController } from './load.controller';
import { LoadReconciler } from './load.reconciler';
import { Snapshots } from './snapshots';

@Module({ imports: [ScalingModule], controllers: [LoadController], providers: [LoadReconciler, Snapshots] })
export class LoadModule {}
