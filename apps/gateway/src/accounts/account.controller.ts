import { accountSecret } from '@ebbtide/authorization';
import { AccountChanges } from '@ebbtide/clusters';
import { Hosting, WatchedAccounts } from '@ebbtide/hosting';
import {
  Accounts,
  EbbtideError,
  TokenName,
  TokenRequest,
  UsageQuery,
  type AccountReport,
  type AssociationReport,
  type TokenReply,
  type TokenReport,
  type UsageReport,
} from '@ebbtide/sdk';
import { validated } from '@ebbtide/service';
import { Body, Controller, Delete, Get, HttpCode, Param, Post, Put, Query, UseGuards } from '@nestjs/common';
import { Meter } from '../metering/meter';
import { GatewaySettings } from '../settings';
import { AccountTokens, standingTokens } from './account-tokens';
import { Account, AccountGuard, Admits, Caller } from './account.guard';
import { AccountReports } from './reports';
import type { Person } from './tokens';

/** What an account can do with itself. */
@Controller('v1')
@UseGuards(AccountGuard)
export class AccountController {
  constructor(
    private readonly settings: GatewaySettings,
    private readonly hosting: Hosting,
    private readonly accounts: WatchedAccounts,
    private readonly changes: AccountChanges,
    private readonly tokens: AccountTokens,
    private readonly reports: AccountReports,
    private readonly meter: Meter,
  ) {}

  /** Who is calling, and how the account stands. */
  @Get('account')
  @Admits('barred')
  get(@Account() account: string): Promise<AccountReport> {
    return this.reports.own(account);
  }

  /** Releases the account's nodes, and then removes all that it has. */
  @Delete('account')
  @Admits('person')
  @HttpCode(202)
  async delete(@Account() account: string): Promise<AccountReport> {
    const report = await this.reports.own(account);
    await this.hosting.api.delete(Accounts, this.accounts.refOf(account));
    return { ...report, state: 'deleting' };
  }

  /** Releases the account's nodes, and then gives up the right to rent in its name. */
  @Delete('account/authorization')
  @Admits('person')
  @HttpCode(202)
  async withdraw(@Account() account: string): Promise<AccountReport> {
    await accountSecret(account).patchIf(this.hosting.api, () => true, { withdrawn: 'true' });
    return this.reports.own(account);
  }

  /** Whether bidders that deal with the operator also deal with the account. */
  @Get('account/association')
  association(@Account() account: string): Promise<AssociationReport> {
    return this.reports.association(account);
  }

  /** Asks the operator to endorse the account on the market. */
  @Put('account/association')
  @Admits('person')
  @HttpCode(202)
  async associate(@Account() account: string): Promise<AssociationReport> {
    const { operator } = this.settings;
    if (!operator)
      throw new EbbtideError('conflict', 'The operator has set no EBBTIDE_OPERATOR_DID to associate with.');
    if (operator !== account) await this.changes.change(account, () => ({ associated: true }));
    return this.reports.association(account);
  }

  /** Node hours, awake hours and cost in one month, and in the current one the bytes of durable volumes. */
  @Get('account/usage')
  usage(
    @Account() account: string,
    @Query(validated(UsageQuery)) { month }: UsageQuery,
  ): Promise<UsageReport> {
    return this.meter.report(account, month);
  }

  /** The account's sign-ins and named tokens. */
  @Get('account/tokens')
  listTokens(@Caller() { account, tokenId }: Person): TokenReport[] {
    const stored = this.accounts.get(account);
    return (stored ? standingTokens(stored, this.hosting.clock.now()) : []).map((token) => ({
      ...token,
      current: token.id === tokenId,
    }));
  }

  /** Makes a named token, as for CI. */
  @Post('account/tokens')
  @Admits('person')
  async createToken(
    @Account() account: string,
    @Body(validated(TokenRequest)) { name, ttl }: TokenRequest,
  ): Promise<TokenReply> {
    return { ...(await this.tokens.issue(account, { name, ttl })), current: false };
  }

  /** Revokes a named token or a sign-in. */
  @Delete('account/tokens/:token')
  @Admits('person')
  async revokeToken(
    @Caller() { account, tokenId }: Person,
    @Param(validated(TokenName)) { token }: TokenName,
  ): Promise<TokenReport> {
    const revoked = await this.tokens.revoke(account, token);
    return { ...revoked, current: revoked.id === tokenId };
  }

  /** Revokes the token that it is called with. */
  @Delete('sessions/current')
  @Admits('barred')
  async signOut(@Caller() { account, tokenId }: Person): Promise<TokenReport> {
    return { ...(await this.tokens.revoke(account, tokenId)), current: true };
  }
}
