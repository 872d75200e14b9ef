import { Module } from '@nestjs/common';
import { SnapshotsModule } from '../snapshots/snapshots.module';
import { NodeReconciler } from './node.reconciler';

@Module({ imports: [SnapshotsModule], providers: [NodeReconciler] })
export class NodesModule {}
