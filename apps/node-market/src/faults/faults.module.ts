import { Module } from '@nestjs/common';
import { NodeClaimsModule } from '../nodeclaims/nodeclaims.module';
import { NodeFaultReconciler } from './node-fault.reconciler';

/** Finds nodes that are Ready but can't start pods. */
@Module({ imports: [NodeClaimsModule], providers: [NodeFaultReconciler] })
export class FaultsModule {}
