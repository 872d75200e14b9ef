import { Module } from '@nestjs/common';
import { AccountsModule } from '../accounts/accounts.module';
import { BiddersModule } from '../bidders/bidders.module';
import { RentalsModule } from '../rentals/rentals.module';
import { Acceptance } from './acceptance';
import { Auctions } from './auctions';
import { BidSelection } from './bid-selection';
import { ContractClients } from './contract-clients';
import { ContractReconciler } from './contract.reconciler';
import { GuestMonitor } from './guest-monitor';
import { PollSchedule } from './poll-schedule';
import { PushesController } from './pushes.controller';
import { RecordHints } from './record-hints';
import { Termination } from './termination';

/** Rents and releases the guest of each ComputeContract on the market. */
@Module({
  imports: [AccountsModule, BiddersModule, RentalsModule],
  controllers: [PushesController],
  providers: [
    ContractReconciler,
    ContractClients,
    BidSelection,
    Auctions,
    Acceptance,
    GuestMonitor,
    Termination,
    PollSchedule,
    RecordHints,
  ],
})
export class ContractsModule {}
