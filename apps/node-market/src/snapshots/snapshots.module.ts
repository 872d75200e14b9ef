import { Module } from '@nestjs/common';
import { RentalsModule } from '../rentals/rentals.module';
import { SnapshotReconciler } from './snapshot.reconciler';

/** Publishes each cluster's list of guests for cloud-controller. */
@Module({ imports: [RentalsModule], providers: [SnapshotReconciler] })
export class SnapshotsModule {}
