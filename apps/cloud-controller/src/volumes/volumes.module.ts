import { Module } from '@nestjs/common';
import { SnapshotsModule } from '../snapshots/snapshots.module';
import { BindingReconciler } from './binding.reconciler';

@Module({ imports: [SnapshotsModule], providers: [BindingReconciler] })
export class VolumesModule {}
