import { Module } from '@nestjs/common';
import { AccountsModule } from '../accounts/accounts.module';
import { RentalsModule } from '../rentals/rentals.module';
import { InfraRecordReconciler } from './infra-record.reconciler';
import { InfraReconciler } from './infra.reconciler';

/** Turns each cluster's NodeClaims into an Infra and ComputeContracts. */
@Module({ imports: [AccountsModule, RentalsModule], providers: [InfraReconciler, InfraRecordReconciler] })
export class InfraModule {}
