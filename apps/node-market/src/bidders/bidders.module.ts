import { Module } from '@nestjs/common';
import { AccountsModule } from '../accounts/accounts.module';
import { BiddersController } from './bidders.controller';
import { ClusterExclusions } from './cluster-exclusions';
import { BidderDirectory } from './directory';
import { TrackRecords } from './track-records';
import { VouchesController } from './vouches.controller';

/** Finds bidders, and decides which of them to trust. */
@Module({
  imports: [AccountsModule],
  controllers: [BiddersController, VouchesController],
  providers: [BidderDirectory, ClusterExclusions, TrackRecords],
  exports: [BidderDirectory, ClusterExclusions, TrackRecords],
})
export class BiddersModule {}
