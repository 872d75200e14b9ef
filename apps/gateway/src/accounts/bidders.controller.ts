import { Bus, type BidderReport } from '@ebbtide/sdk';
import { Controller, Get, UseGuards } from '@nestjs/common';
import { Account, AccountGuard } from './account.guard';

@Controller('v1/bidders')
@UseGuards(AccountGuard)
export class BiddersController {
  constructor(private readonly bus: Bus) {}

  /** Lists the bidders that are known for the caller's account. */
  @Get()
  async list(@Account() account: string): Promise<BidderReport[]> {
    return (await this.bus.send('ebb.v1.node-market.bidders', { account })).bidders;
  }
}
