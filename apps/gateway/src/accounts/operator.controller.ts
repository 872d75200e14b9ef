import { AccountChanges, isKeptRestrictions } from '@ebbtide/clusters';
import { AccountCache } from '@ebbtide/hosting';
import { AccountUpdate, EbbtideError, PersonName, type AccountReport } from '@ebbtide/sdk';
import { validated } from '@ebbtide/service';
import { Body, Controller, Get, Param, Patch, UseGuards } from '@nestjs/common';
import { AccountResolver } from './account-resolver';
import { Account, AccountGuard, Admits } from './account.guard';
import { AccountReports } from './reports';

@Controller('v1/accounts')
@UseGuards(AccountGuard)
@Admits('operator')
export class OperatorController {
  constructor(
    private readonly accounts: AccountCache,
    private readonly changes: AccountChanges,
    private readonly resolver: AccountResolver,
    private readonly reports: AccountReports,
  ) {}

  /** Lists all accounts. */
  @Get()
  list(): AccountReport[] {
    return this.accounts.informer
      .list()
      .filter((account) => !isKeptRestrictions(account))
      .map((account) => this.reports.of(account));
  }

  /** Suspends or resumes an account, or sets its quotas. It need not have signed in yet. */
  @Patch(':account')
  async update(
    @Account() operator: string,
    @Param(validated(PersonName)) { account }: PersonName,
    @Body(validated(AccountUpdate)) update: AccountUpdate,
  ): Promise<AccountReport> {
    const did = await this.resolver.didOf(account);
    if (did === operator && update.suspended)
      throw new EbbtideError('conflict', "The operator can't suspend itself: nobody could resume it.");
    await this.changes.open(did);
    return this.reports.of(await this.changes.change(did, () => update));
  }
}
