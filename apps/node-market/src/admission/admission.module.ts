import { Module } from '@nestjs/common';
import { AccountsModule } from '../accounts/accounts.module';
import { NodeClaimsModule } from '../nodeclaims/nodeclaims.module';
import { RentalsModule } from '../rentals/rentals.module';
import { AdmissionController } from './admission.controller';

/** Decides whether a guest may join its cluster. */
@Module({
  imports: [AccountsModule, NodeClaimsModule, RentalsModule],
  controllers: [AdmissionController],
})
export class AdmissionModule {}
