import { Module } from '@nestjs/common';
import { NodeEventRecorder } from './node-event-recorder';
import { NodeObserver } from './node-observer';
import { NodeClaimMetrics } from './nodeclaim-metrics';
import { NodeClaimStatuses } from './nodeclaim-statuses';
import { PruningReconciler } from './pruning.reconciler';

/** Writes NodeClaims' statuses, Events and metrics, and deletes old NodeClaims. */
@Module({
  providers: [NodeClaimStatuses, NodeObserver, NodeEventRecorder, NodeClaimMetrics, PruningReconciler],
  exports: [NodeClaimStatuses, NodeObserver, NodeEventRecorder],
})
export class NodeClaimsModule {}
