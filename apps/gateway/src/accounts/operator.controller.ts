import { AccountChanges, isKeptRestrictions } from '@ebbtide/clusters';
import { AccountCache } from '@ebbtide/hosting';
import {
  AccountUpdate,
  DID_PATTERN,
  EbbtideError,
  PersonName,
  type Account as StoredAccount,
  type AccountReport,
} from '@ebbtide/sdk';
import { validated } from '@ebbtide/service';
import { Body, Controller, Get, Param, Patch, UseGuards } from '@nestjs/common';
import { AccountAllowlist } from './account-allowlist';
import { AccountResolver } from './account-resolver';
import { Account, AccountGuard, Admits } from './account.guard';
import { AssociationCache } from './association-cache';
import { AccountReports } from './reports';

@Controller('v1/accounts')
@UseGuards(AccountGuard)
@Admits('operator')
export class OperatorController {
  constructor(
    private readonly accounts: AccountCache,
    private readonly allowlist: AccountAllowlist,
    private readonly changes: AccountChanges,
    private readonly resolver: AccountResolver,
    private readonly reports: AccountReports,
    private readonly associations: AssociationCache,
  ) {}

  /** Lists all accounts. */
  @Get()
  async list(): Promise<AccountReport[]> {
    const all = (): StoredAccount[] =>
      this.accounts.informer.list().filter((account) => !isKeptRestrictions(account));
    await this.associations.refresh(all());
    return all().map((account) => ({
      ...this.reportOf(account),
      association: this.associations.of(account),
    }));
  }

  /** Admits, removes, suspends or resumes an account, or sets its quotas. It need not have signed in yet. */
  @Patch(':account')
  async update(
    @Account() operator: string,
    @Param(validated(PersonName)) { account }: PersonName,
    @Body(validated(AccountUpdate)) update: AccountUpdate,
  ): Promise<AccountReport> {
    // A DID is not looked up, so that an account whose DID document is gone can still be named.
    const { did, handle } = DID_PATTERN.test(account) ? { did: account } : await this.resolver.find(account);
    if (did === operator && update.suspended)
      throw new EbbtideError('conflict', "The operator can't suspend itself: nobody could resume it.");
    if (did === operator && update.admitted === false)
      throw new EbbtideError('conflict', "The operator can't remove itself: it is always admitted.");
    // The vouches decide again, and must not refuse an account that was vouched for since they were last read.
    if (update.admitted === null) await this.allowlist.refresh();
    await this.changes.open(did);
    return this.reportOf(await this.changes.change(did, () => ({ ...update, handle })));
  }

  private reportOf(account: StoredAccount): AccountReport {
    const { did, quotas = {} } = account.spec;
    return {
      ...this.reports.of(account),
      quotaOverrides: quotas,
      defaultQuotas: this.accounts.defaultQuotasOf(did),
    };
  }
}
