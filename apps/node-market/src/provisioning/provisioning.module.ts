import { Module } from '@nestjs/common';
import { AccountsModule } from '../accounts/accounts.module';
import { NodeClaimsModule } from '../nodeclaims/nodeclaims.module';
import { RentalsModule } from '../rentals/rentals.module';
import { AdoptionReconciler } from './adoption.reconciler';
import { NodeClaimCreator } from './nodeclaim-creator';
import { ProvisioningController } from './provisioning.controller';

/** Creates NodeClaims, and marks them for release, when the scaler asks. */
@Module({
  imports: [AccountsModule, NodeClaimsModule, RentalsModule],
  controllers: [ProvisioningController],
  providers: [NodeClaimCreator, AdoptionReconciler],
})
export class ProvisioningModule {}
