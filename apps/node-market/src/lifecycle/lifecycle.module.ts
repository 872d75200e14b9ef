import { Module } from '@nestjs/common';
import { AccountsModule } from '../accounts/accounts.module';
import { NodeClaimsModule } from '../nodeclaims/nodeclaims.module';
import { RentalsModule } from '../rentals/rentals.module';
import { NodeClaimReconciler } from './nodeclaim.reconciler';

/** Follows each NodeClaim through registration, expiry, drain and teardown. */
@Module({ imports: [AccountsModule, NodeClaimsModule, RentalsModule], providers: [NodeClaimReconciler] })
export class LifecycleModule {}
