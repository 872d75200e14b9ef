import { Module } from '@nestjs/common';
import { AccountsModule } from '../accounts/accounts.module';
import { BiddersController } from './bidders.controller';
import { BidderDirectory } from './directory';
import { TrackRecords } from './track-records';

/** Finds bidders, and decides which of them to trust. */
@Module({
  imports: [AccountsModule],
  controllers: [BiddersController],
  providers: [BidderDirectory, TrackRecords],
  exports: [BidderDirectory, TrackRecords],
})
export class BiddersModule {}
