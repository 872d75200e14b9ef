import { Bus, PersonName, VouchQuery, type BidderReport, type VouchReport } from '@ebbtide/sdk';
import { validated } from '@ebbtide/service';
import { Controller, Delete, Get, Param, Put, Query, UseGuards } from '@nestjs/common';
import { AccountAllowlist } from './account-allowlist';
import { AccountResolver } from './account-resolver';
import { Account, AccountGuard, Admits } from './account.guard';

@Controller('v1/bidders')
@UseGuards(AccountGuard)
export class BiddersController {
  constructor(
    private readonly bus: Bus,
    private readonly resolver: AccountResolver,
    private readonly allowlist: AccountAllowlist,
  ) {}

  /** Lists the bidders that are known for the caller's account. */
  @Get()
  async list(@Account() account: string): Promise<BidderReport[]> {
    return (await this.bus.send('ebb.v1.node-market.bidders', { account })).bidders;
  }

  /** Trusts a bidder with the caller's nodes, by writing a public vouch in the caller's atproto repository. */
  @Put(':account/vouch')
  @Admits('person')
  async trust(
    @Account() caller: string,
    @Param(validated(PersonName)) { account }: PersonName,
    @Query(validated(VouchQuery)) query: VouchQuery,
  ): Promise<VouchReport> {
    return this.setVouch(caller, (await this.resolver.find(account)).did, true, query);
  }

  /** Removes the caller's vouch for a bidder. Nodes that the bidder already supplies keep running. */
  @Delete(':account/vouch')
  @Admits('person')
  async untrust(
    @Account() caller: string,
    @Param(validated(PersonName)) { account }: PersonName,
    @Query(validated(VouchQuery)) query: VouchQuery,
  ): Promise<VouchReport> {
    return this.setVouch(caller, await this.resolver.didOf(account), false, query);
  }

  private async setVouch(
    account: string,
    bidder: string,
    vouched: boolean,
    { force }: VouchQuery,
  ): Promise<VouchReport> {
    const command = { account, bidder, vouched, force: force === 'true' };
    const { changed, discarded } = await this.bus.send('ebb.v1.node-market.vouch', command);
    const affectsSignIn = this.allowlist.isVoucher(account);
    const [bidders] = await Promise.all([this.list(account), affectsSignIn && this.allowlist.refresh()]);
    return { bidder, changed, discarded, report: bidders.find(({ did }) => did === bidder), affectsSignIn };
  }
}
